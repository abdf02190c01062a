"""Usage: spark_job.py write|read MOUNT

The two jobs of check-spark. Each keeps its shuffle files on the mount too.
"""

import sys

from pyspark.sql import SparkSession

SCHEMA = "id long, text string, part int"


def rows(count, parts, label):
    return [(n, f"{label} {n * n} é", n % parts) for n in range(count)]


# The overwrite must also remove the partitions that it does not write.
OLD = rows(50_000, 12, "old")
NEW = rows(200_000, 8, "new")


def write(spark, table):
    for content in OLD, NEW:
        frame = spark.createDataFrame(content, SCHEMA).repartition(4)
        frame.write.mode("overwrite").partitionBy("part").parquet(table)
    print(f"wrote {len(OLD)} rows, and {len(NEW)} over them")


def read(spark, table):
    found = [tuple(row) for row in spark.read.parquet(table).orderBy("id").collect()]
    if found != NEW:
        sys.exit(f"read {len(found)} rows, which are not the {len(NEW)} written")
    print(f"read the same {len(found)} rows")


def main(job, mount):
    builder = SparkSession.builder.master("local[2]").config(
        map={
            "spark.local.dir": f"{mount}/scratch",
            "spark.log.level": "ERROR",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
    )
    with builder.getOrCreate() as spark:
        {"write": write, "read": read}[job](spark, f"{mount}/table")


if __name__ == "__main__":
    main(*sys.argv[1:])
