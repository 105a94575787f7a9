"""One run: its plan, its folder, its Spark session and its progress."""
