"""The history's tables. A file's format is the number of migrations applied, so only ever append one."""

APPLICATION_ID = 0x534F5742  # "SOWB", in SQLite's header: it marks the file as a history.

# `runs` holds only short columns, so that statistics scan few pages. Text that may hold NUL or lone
# surrogates is a BLOB. `contents.body` is the whole run; the tables after it are derived from it.
_FIRST = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE snapshots (seq INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, body BLOB NOT NULL)",
    """CREATE TABLE runs (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        started TEXT NOT NULL,
        recipe TEXT NOT NULL,
        snapshot INTEGER NOT NULL REFERENCES snapshots,
        model TEXT NOT NULL,
        outcome TEXT NOT NULL,
        finished INTEGER NOT NULL,
        scripted INTEGER NOT NULL,
        experiment TEXT,
        variant TEXT,
        row INTEGER,
        repeat INTEGER,
        input_id TEXT NOT NULL,
        attempts INTEGER NOT NULL,
        requests INTEGER NOT NULL,
        prompt_tokens INTEGER,
        completion_tokens INTEGER,
        cost REAL,
        seconds REAL NOT NULL
    )""",
    "CREATE INDEX runs_by_start ON runs (started)",
    "CREATE INDEX runs_by_experiment ON runs (experiment)",
    "CREATE INDEX runs_by_snapshot ON runs (snapshot)",
    """CREATE TABLE contents (
        run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        input BLOB NOT NULL,
        body BLOB NOT NULL
    )""",
    """CREATE TABLE results (
        run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        value BLOB NOT NULL,
        expected BLOB NOT NULL
    )""",
    "CREATE TABLE words (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, folded BLOB NOT NULL)",
    """CREATE TABLE attempts (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        attempt INTEGER NOT NULL,
        kind TEXT NOT NULL,
        verdict TEXT NOT NULL,
        parsed_by TEXT,
        fixed_by TEXT,
        finish_reason TEXT,
        requests INTEGER NOT NULL,
        tokens INTEGER,
        PRIMARY KEY (run, attempt)
    ) WITHOUT ROWID""",
    """CREATE TABLE replies (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        attempt INTEGER NOT NULL,
        text BLOB NOT NULL,
        PRIMARY KEY (run, attempt)
    )""",
    """CREATE TABLE problems (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        attempt INTEGER NOT NULL,
        cause TEXT NOT NULL,
        path TEXT NOT NULL,
        message TEXT NOT NULL,
        count INTEGER NOT NULL
    )""",
    "CREATE INDEX problems_by_run ON problems (run)",
    """CREATE TABLE changes (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        attempt INTEGER NOT NULL,
        stage TEXT NOT NULL,
        kind TEXT NOT NULL,
        count INTEGER NOT NULL
    )""",
    "CREATE INDEX changes_by_run ON changes (run)",
    """CREATE TABLE experiments (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        created TEXT NOT NULL,
        variants INTEGER NOT NULL,
        inputs INTEGER NOT NULL,
        repeats INTEGER NOT NULL,
        design BLOB NOT NULL,
        body BLOB NOT NULL
    )""",
)

_SECOND = (
    "ALTER TABLE runs ADD COLUMN digest TEXT",
    "ALTER TABLE runs ADD COLUMN reused_from TEXT",
    "ALTER TABLE runs ADD COLUMN recorded INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX runs_by_digest ON runs (digest) WHERE digest IS NOT NULL",
    "DROP INDEX runs_by_experiment",
    "CREATE INDEX runs_by_key ON runs (experiment, variant, row, repeat)",
    # Search now covers the messages of problems. `Database` provides the function `searchable`.
    """UPDATE words SET folded = CAST(
        folded || searchable(
            (SELECT char(10) || group_concat(message, char(10)) FROM problems WHERE run = words.run)
        ) AS BLOB
    ) WHERE run IN (SELECT run FROM problems)""",
)

_THIRD = ("ALTER TABLE experiments ADD COLUMN dataset BLOB",)

_FOURTH = (
    "CREATE TABLE attachments (digest TEXT PRIMARY KEY, media_type TEXT NOT NULL, data BLOB NOT NULL)",
    # `owner` is the id of a run or of an experiment.
    "CREATE TABLE attachment_uses (owner TEXT, digest TEXT, PRIMARY KEY (owner, digest)) WITHOUT ROWID",
)

_FIFTH = ("ALTER TABLE runs ADD COLUMN trial INTEGER NOT NULL DEFAULT 0",)

_SIXTH = ("ALTER TABLE runs ADD COLUMN cached_tokens INTEGER NOT NULL DEFAULT 0",)

# The answered parts of a long input whose run has not finished. `owner` is a digest of its job and input.
_SEVENTH = ("CREATE TABLE kept_parts (owner TEXT, name TEXT, body BLOB NOT NULL, PRIMARY KEY (owner, name))",)

# The states that a recipe had before it was given this name. `digest` is that of the table `snapshots`.
_EIGHTH = ("CREATE TABLE former_states (name TEXT, digest BLOB, PRIMARY KEY (name, digest)) WITHOUT ROWID",)

MIGRATIONS = (
    _FIRST,
    _SECOND,
    _THIRD,
    _FOURTH,
    _FIFTH,
    _SIXTH,
    _SEVENTH,
    _EIGHTH,
)
