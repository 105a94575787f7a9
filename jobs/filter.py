"""spark-submit jobs/filter.py --config CONFIG --run-id ID"""

from geosid.cli.job import main

if __name__ == "__main__":
    main("filter")
