"""The report: the tasks' tables (`parts`, `numbers`), then `findings` and `charts`, then one HTML `page`."""
