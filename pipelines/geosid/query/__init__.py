"""Questions put to a release: look-up, search and the prefix trie. No Spark."""
