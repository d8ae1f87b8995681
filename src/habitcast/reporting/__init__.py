"""The report: numbers (`audience`, `outlook`, `next_app`, `findings`), then `charts`, then one HTML `page`."""
