"""Uses SQLite for database.go: one request and one reply to a line, in JSON."""

import contextlib
import hashlib
import json
import os
import sqlite3
import stat
import sys
import time

WRITER_TIMEOUT = 1  # seconds of waiting for a lock
AUDIT_TIMEOUT = 10


class Wrong(Exception):
    """The database answered, but not with what was written."""


def payload(serial):
    return hashlib.shake_128(str(serial).encode()).digest(1000 + serial % 7 * 2000)


def connect(path, options, timeout):
    return sqlite3.connect(f"file:{path}?{options}", uri=True, timeout=timeout, isolation_level=None)


def is_open_read_only(path):
    for link in os.scandir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link) == path and not os.lstat(link).st_mode & stat.S_IWUSR:
                return True
    return False


class Session:
    def __init__(self):
        self.writer = None

    def create(self, path, journal):
        with contextlib.closing(connect(path, "mode=rwc", AUDIT_TIMEOUT)) as db:
            db.executescript(f"""
                pragma journal_mode = {journal};
                begin;
                create table records(serial integer unique, payload blob);
                create table total(records integer);
                insert into total values(0);
                commit;""")

    def open(self, path):
        self.writer = connect(path, "mode=rw", WRITER_TIMEOUT)
        try:
            # These limits make pages reach the database before a commit, and checkpoints frequent.
            # Below "extra" the removal of a journal is not synced, so a power cut could undo a commit.
            self.writer.executescript("pragma synchronous = extra; pragma cache_size = 2; pragma wal_autocheckpoint = 16")
        except sqlite3.Error:
            self.close()
            raise

    def write(self, serial, pause):
        self.writer.execute("begin immediate")
        self.writer.execute("insert into records values(?, ?)", (serial, payload(serial)))
        time.sleep(pause)
        self.writer.execute("update total set records = records + 1")
        self.writer.execute("commit")

    def close(self):
        self.writer.close()

    def read(self, path, audit=False):
        with contextlib.closing(connect(path, "mode=rw", AUDIT_TIMEOUT if audit else 0)) as db:
            # After a failed open SQLite tries again read-only, and such a descriptor keeps its version.
            if is_open_read_only(path):
                raise sqlite3.OperationalError("the database could be opened only for reading")
            db.execute("begin")
            rows = db.execute("select serial, payload from records order by rowid").fetchall()
            totals = db.execute("select records from total").fetchall()
            # During a fault this check would report a failed read as damage.
            if audit and (verdict := db.execute("pragma integrity_check").fetchall()) != [("ok",)]:
                raise Wrong(f"integrity_check says {verdict}")
        if totals != [(len(rows),)]:
            raise Wrong(f"half of a transaction shows: {len(rows)} records, and a total of {totals}")
        for serial, found in rows:
            if not isinstance(serial, int) or found != payload(serial):
                raise Wrong(f"record {serial} has the wrong bytes")
        return [serial for serial, _ in rows]


def main():
    session = Session()
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"serials": getattr(session, request.pop("call"))(**request)}
        except sqlite3.Error as error:
            reply = {"failure": str(error)}
        except Wrong as error:
            reply = {"wrong": str(error)}
        print(json.dumps(reply), flush=True)


main()
