-- Sizes are bytes. Times are nanoseconds since recording began. docs/trace-format.md is the guide.

CREATE TABLE process (
  pid INTEGER PRIMARY KEY,
  host TEXT NOT NULL,
  rank INTEGER,
  command TEXT NOT NULL,
  python TEXT,                        -- its version; NULL in a program without Python
  started_ns INTEGER NOT NULL,        -- since 1970
  duration_ns INTEGER NOT NULL,
  exited INTEGER NOT NULL,            -- 0 while it runs, and if it was killed
  failures INTEGER NOT NULL,          -- all of them, stored or not
  dropped_events INTEGER NOT NULL,    -- never folded: the figures may be wrong
  unlisted_events INTEGER NOT NULL,   -- folded, but missing from the `events` of a full trace
  cupti TEXT NOT NULL                 -- 'recording', or why it is not
);

-- What the recorder could not do.
CREATE TABLE notices (id INTEGER PRIMARY KEY, text TEXT NOT NULL);

CREATE TABLE devices (device INTEGER PRIMARY KEY, name TEXT, capacity_bytes INTEGER);

-- A Python frame has a function and a line; a native one has an offset into the module in `file`.
CREATE TABLE frames (
  id INTEGER PRIMARY KEY,
  file TEXT NOT NULL,
  function TEXT,
  line INTEGER,
  source TEXT,
  build_id TEXT,
  module_offset INTEGER
);

-- A tree. Two calls on one line are two nodes with the same frame.
CREATE TABLE stacks (
  id INTEGER PRIMARY KEY,
  parent INTEGER NOT NULL,            -- 0 for an outermost frame; always less than id
  frame INTEGER NOT NULL REFERENCES frames,
  visits INTEGER NOT NULL             -- times that allocation came back here from elsewhere
);

CREATE TABLE layers (
  device INTEGER NOT NULL,            -- -1 is the host
  layer TEXT NOT NULL,
  live_bytes INTEGER NOT NULL,
  peak_bytes INTEGER NOT NULL,
  peak_ns INTEGER NOT NULL,
  allocations INTEGER NOT NULL,
  frees INTEGER NOT NULL,
  refusals INTEGER NOT NULL,
  PRIMARY KEY (device, layer)
) WITHOUT ROWID;

-- A layer's live bytes, from a window's first change to its last. They are flat between windows.
CREATE TABLE timeline (
  device INTEGER NOT NULL,
  layer TEXT NOT NULL,
  position INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  least_bytes INTEGER NOT NULL,
  greatest_bytes INTEGER NOT NULL,
  last_bytes INTEGER NOT NULL,
  PRIMARY KEY (device, layer, position)
) WITHOUT ROWID;

-- All that one stack allocated in one layer of one device.
CREATE TABLE sites (
  id INTEGER PRIMARY KEY,
  device INTEGER NOT NULL,
  layer TEXT NOT NULL,
  stack INTEGER NOT NULL,             -- Python; 0 is none
  native_stack INTEGER NOT NULL,
  api TEXT,
  in_cache INTEGER NOT NULL,          -- a segment of PyTorch's cache, whose tensors have sites too
  allocations INTEGER NOT NULL,
  frees INTEGER NOT NULL,
  allocated_bytes INTEGER NOT NULL,
  live_bytes INTEGER NOT NULL,
  bytes_at_peak INTEGER NOT NULL,     -- at the peak of its layer
  blocks_at_peak INTEGER NOT NULL,
  first_allocation INTEGER NOT NULL,  -- numbered from 1 through the process
  last_allocation INTEGER NOT NULL,
  last_free INTEGER NOT NULL          -- the number of the allocation before it; 0 if none
);

-- A site's live bytes, counted in its own allocations. A window ends with its last allocation.
CREATE TABLE site_windows (
  site INTEGER NOT NULL REFERENCES sites,
  position INTEGER NOT NULL,
  allocations INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  least_bytes INTEGER NOT NULL,
  greatest_bytes INTEGER NOT NULL,
  last_bytes INTEGER NOT NULL,
  last_blocks INTEGER NOT NULL,
  PRIMARY KEY (site, position)
) WITHOUT ROWID;

-- PyTorch's out-of-memory errors: the first 63, and the latest.
CREATE TABLE failures (
  id INTEGER PRIMARY KEY,
  time_ns INTEGER NOT NULL,
  device INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  native_stack INTEGER NOT NULL,
  requested_bytes INTEGER NOT NULL,
  allocated_bytes INTEGER NOT NULL,
  reserved_bytes INTEGER NOT NULL
);

-- What was live on the device at a failure.
CREATE TABLE holdings (
  failure INTEGER NOT NULL REFERENCES failures,
  site INTEGER NOT NULL REFERENCES sites,
  bytes INTEGER NOT NULL,
  blocks INTEGER NOT NULL,
  PRIMARY KEY (failure, site)
) WITHOUT ROWID;

-- The last events before each failure or, in a full trace, every event.
CREATE TABLE events (
  id INTEGER PRIMARY KEY,
  time_ns INTEGER NOT NULL,
  site INTEGER NOT NULL REFERENCES sites,
  address INTEGER NOT NULL,
  bytes INTEGER NOT NULL,             -- negative for a free
  failure INTEGER REFERENCES failures -- NULL in a full trace
);
CREATE INDEX events_by_failure ON events (failure) WHERE failure IS NOT NULL;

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
