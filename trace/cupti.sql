-- What NVTX and CUPTI add to the tables of schema.sql.

-- The phases that are NVTX ranges.
CREATE TABLE nvtx_ranges (
  phase INTEGER PRIMARY KEY REFERENCES phases,
  layer TEXT NOT NULL,                -- whose bytes phase_devices counts: tensor or, without any, driver
  allocates INTEGER NOT NULL          -- whether anything was allocated while one was open
);

-- The innermost range that its thread had open at each of a site's allocations. Older traces lack this table.
CREATE TABLE site_ranges (
  site INTEGER PRIMARY KEY REFERENCES sites,
  phase INTEGER NOT NULL              -- 0 if there no longer is one
);

-- One row. process.cupti has the state in words.
CREATE TABLE cupti_session (
  id INTEGER PRIMARY KEY,
  library TEXT,
  version INTEGER,                    -- CUPTI_API_VERSION; NULL if CUPTI did not start
  is_jobs_own INTEGER NOT NULL,       -- the job had loaded the library
  wants_work INTEGER NOT NULL,        -- kernels and copies were asked for
  work_refusal TEXT,                  -- CUPTI's error, if it started but would not record all of those
  left_ns INTEGER,                    -- when CUPTI was left to another profiler
  lost_records INTEGER NOT NULL
);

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

-- The process's first 256 stream-ordered pools, without imported ones.
CREATE TABLE cupti_pools (
  device INTEGER NOT NULL,
  address INTEGER NOT NULL,
  bytes INTEGER NOT NULL,             -- as the latest record has it
  peak_bytes INTEGER NOT NULL,
  peak_used_bytes INTEGER NOT NULL,
  release_threshold INTEGER,          -- NULL if it never gives memory back unasked
  destroyed INTEGER NOT NULL,
  PRIMARY KEY (device, address)
) WITHOUT ROWID;

-- The first 1,024 __device__ and __managed__ variables of 1 KiB or more. cupti_totals has the sums of all.
CREATE TABLE cupti_variables (
  device INTEGER NOT NULL,
  name TEXT NOT NULL,                 -- mangled
  bytes INTEGER NOT NULL,
  PRIMARY KEY (device, name)
) WITHOUT ROWID;

-- Code that CUDA loaded when it was first needed.
CREATE TABLE cupti_loads (
  kind TEXT PRIMARY KEY,              -- module or function
  loads INTEGER NOT NULL,
  duration_ns INTEGER NOT NULL
) WITHOUT ROWID;

-- With --kernels. Beyond 2,048 names, the last row stands for all new ones.
CREATE TABLE cupti_kernels (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,                 -- mangled
  launches INTEGER NOT NULL,
  busy_ns INTEGER NOT NULL
);

-- With --kernels: the kernels or copies that began in each of 1,024 equal parts of the run.
CREATE TABLE cupti_windows (
  device INTEGER NOT NULL,
  kind TEXT NOT NULL,                 -- kernel, to-device, to-host or other-copy
  position INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,          -- of the first
  end_ns INTEGER NOT NULL,            -- of the last
  count INTEGER NOT NULL,             -- 0 in a row that was emptied when windows merged
  busy_ns INTEGER NOT NULL,           -- summed over streams
  bytes INTEGER NOT NULL,
  longest_ns INTEGER NOT NULL,
  longest_kernel INTEGER NOT NULL,    -- in cupti_kernels; 0 for copies
  PRIMARY KEY (device, kind, position)
) WITHOUT ROWID;

-- With --kernels and --full: every kernel and copy.
CREATE TABLE cupti_work (
  id INTEGER PRIMARY KEY,
  device INTEGER NOT NULL,
  kind TEXT NOT NULL,
  stream INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  kernel INTEGER NOT NULL             -- in cupti_kernels; 0 for a copy
);
