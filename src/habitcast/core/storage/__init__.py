"""Files and model folders that appear whole or not at all."""
