"""spark-submit jobs/train.py --config CONFIG [--models NAME,...]"""

from geosid.cli.job import train_main

if __name__ == "__main__":
    train_main()
