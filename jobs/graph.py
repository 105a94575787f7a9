"""spark-submit jobs/graph.py --config CONFIG"""

from geosid.cli.job import graph_main

if __name__ == "__main__":
    graph_main()
