"""Other ways to give IDs, fitted in memory on a release's vectors and measured side by side."""
