"""spark-submit jobs/ingest.py --config CONFIG --run-id ID"""

from geosid.cli.job import main

if __name__ == "__main__":
    main("ingest")
