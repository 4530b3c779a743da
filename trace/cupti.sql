-- What CUPTI adds to the tables of schema.sql.

CREATE TABLE cupti_totals (
  device INTEGER NOT NULL,
  kind TEXT NOT NULL,
  allocations INTEGER NOT NULL,
  frees INTEGER NOT NULL,
  allocated_bytes INTEGER NOT NULL,
  freed_bytes INTEGER NOT NULL,
  PRIMARY KEY (device, kind)
) WITHOUT ROWID;

-- CUPTI's first 10,000 memory records or, in a full trace, all. Sort by time: they arrive in any order.
CREATE TABLE cupti_records (
  id INTEGER PRIMARY KEY,
  time_ns INTEGER NOT NULL,
  device INTEGER NOT NULL,
  kind TEXT NOT NULL,
  address INTEGER NOT NULL,
  bytes INTEGER NOT NULL              -- negative for a free
);
