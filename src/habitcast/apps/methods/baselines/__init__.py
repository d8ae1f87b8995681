"""The four classifiers that the CTR-RAD paper compares with. They are for evaluation only."""
