-- Sizes are bytes. Times are nanoseconds since recording began. docs/reference/trace-format.md is the guide.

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
  dropped_events INTEGER NOT NULL,    -- never aggregated: the figures may be wrong
  unlisted_events INTEGER NOT NULL,   -- aggregated, but missing from the `events` of a full trace
  cupti TEXT NOT NULL,                -- 'recording', or why it is not
  exit_status INTEGER,
  allocations INTEGER NOT NULL,       -- these four measure the job's progress
  passes INTEGER NOT NULL,            -- forward passes: the job's models, each called once
  backwards INTEGER NOT NULL,
  steps INTEGER NOT NULL,             -- completed optimizer steps
  phase INTEGER NOT NULL,             -- under way at the last commit; 0 is none
  nvml TEXT NOT NULL,                 -- 'reading', or why the process's figure is not known
  nvml_pid INTEGER,                   -- what NVML calls this process; in a container, not `pid`
  local_rank INTEGER,                 -- these three and `rank` are from the launcher's variables
  world_size INTEGER,
  restarts INTEGER,
  boot_id TEXT,                       -- of the kernel, whose locks a reader on another may not see
  restarts_left INTEGER,              -- that the launcher would still make after a failure
  outgrew_limit INTEGER NOT NULL      -- 1 if recording stopped for --max-size while the job went on
);

-- What the recorder could not do.
CREATE TABLE notices (id INTEGER PRIMARY KEY, text TEXT NOT NULL);

-- `device` is the process's own number for it, which CUDA_VISIBLE_DEVICES changes; `uuid` is in hex.
CREATE TABLE devices (device INTEGER PRIMARY KEY, name TEXT, capacity_bytes INTEGER, uuid TEXT);

-- A Python frame has a function and a line; a native one has an offset into the module in `file`.
CREATE TABLE frames (
  id INTEGER PRIMARY KEY,
  file TEXT NOT NULL,
  function TEXT,
  line INTEGER,
  source TEXT,
  build_id TEXT,
  module_offset INTEGER,
  version TEXT,                       -- of the installed package that the file belongs to
  twins_before INTEGER NOT NULL,      -- other lines with this text, between the same two `def` or `class` lines
  twins_after INTEGER NOT NULL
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

-- An entry point that the job called, or a hand-written loop that was recognised.
CREATE TABLE phases (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  category TEXT NOT NULL,
  calls INTEGER NOT NULL,
  outer_calls INTEGER NOT NULL        -- those that were not part of a load, a forward pass or another operation
);

-- The tensors of a device during a phase's calls. A call that is under way counts as far as it has come.
CREATE TABLE phase_devices (
  phase INTEGER NOT NULL REFERENCES phases,
  device INTEGER NOT NULL,
  net_bytes INTEGER NOT NULL,
  first_net_bytes INTEGER NOT NULL,   -- of the first call
  peak_bytes INTEGER NOT NULL,
  before_bytes INTEGER NOT NULL,      -- around the call that moved the most between devices, or else the last
  after_bytes INTEGER NOT NULL,
  PRIMARY KEY (phase, device)
) WITHOUT ROWID;

-- All that one stack allocated in one phase and one layer of one device.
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
  last_free INTEGER NOT NULL,         -- the number of the allocation before it; 0 if none
  phase INTEGER NOT NULL,             -- 0 is none
  stage TEXT NOT NULL,
  in_operation INTEGER NOT NULL,      -- inside a forward or backward pass, a step, a load and so on
  model_bytes INTEGER NOT NULL,       -- seen to be a workspace, or part of a model or optimizer in use
  last_layer_bytes INTEGER NOT NULL,  -- what its whole layer held after its last allocation
  climb_start_ns INTEGER NOT NULL,    -- the rest is its latest run of rises in what is left over as an iteration begins
  climb_start_bytes INTEGER NOT NULL,
  climb_start_blocks INTEGER NOT NULL,
  climb_end_bytes INTEGER NOT NULL,
  climb_turns INTEGER NOT NULL,       -- as in `site_windows`
  climb_iterations INTEGER NOT NULL,
  climb_rises INTEGER NOT NULL,
  backing TEXT NOT NULL               -- plain, managed, pool, array, graph, imported, context or code
);

-- A site's live bytes, counted in hits. A hit is all its allocations in one operation or, outside operations, each
-- one. The column `turns` has the number of hits. A window ends with its last allocation.
CREATE TABLE site_windows (
  site INTEGER NOT NULL REFERENCES sites,
  position INTEGER NOT NULL,
  turns INTEGER NOT NULL,
  iterations INTEGER NOT NULL,        -- hits between which a pass, step, batch or operation began
  end_ns INTEGER NOT NULL,
  least_bytes INTEGER NOT NULL,
  greatest_bytes INTEGER NOT NULL,
  last_bytes INTEGER NOT NULL,
  last_blocks INTEGER NOT NULL,
  layer_bytes INTEGER NOT NULL,       -- the most that its whole layer held after one of these allocations
  PRIMARY KEY (site, position)
) WITHOUT ROWID;

-- PyTorch's out-of-memory errors: up to the first 63, and the latest. After them, the driver's latest refusal of
-- another caller.
CREATE TABLE failures (
  id INTEGER PRIMARY KEY,
  time_ns INTEGER NOT NULL,
  device INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  native_stack INTEGER NOT NULL,
  requested_bytes INTEGER NOT NULL,
  allocated_bytes INTEGER NOT NULL,
  reserved_bytes INTEGER NOT NULL,
  largest_free_bytes INTEGER NOT NULL,  -- the largest gap in PyTorch's segments
  phase INTEGER NOT NULL,
  stage TEXT NOT NULL,
  pass INTEGER NOT NULL,              -- counted from where this stretch of training or evaluation began
  allocations INTEGER NOT NULL,       -- the job's progress, as in `process`
  passes INTEGER NOT NULL,
  backwards INTEGER NOT NULL,
  steps INTEGER NOT NULL,
  layer TEXT NOT NULL,                -- 'tensor' for PyTorch's errors
  api TEXT,                           -- the call that was refused; its `requested_bytes` is 0 if it names no size
  recovered INTEGER NOT NULL          -- the refusal turned out to be no failure
);

-- The driver's refusals that the job recovered from.
CREATE TABLE refusals (
  id INTEGER PRIMARY KEY,
  device INTEGER NOT NULL,
  stack INTEGER NOT NULL,
  native_stack INTEGER NOT NULL,
  api TEXT NOT NULL,
  in_cache INTEGER NOT NULL,
  count INTEGER NOT NULL,
  largest_bytes INTEGER NOT NULL,
  steps INTEGER NOT NULL,             -- optimizer steps that had any
  most_in_a_step INTEGER NOT NULL
);

-- What was live at a failure, on every device.
CREATE TABLE holdings (
  failure INTEGER NOT NULL REFERENCES failures,
  site INTEGER NOT NULL REFERENCES sites,
  bytes INTEGER NOT NULL,
  blocks INTEGER NOT NULL,
  stranded_bytes INTEGER NOT NULL,    -- its share of the free bytes in the segments that its blocks lie in
  PRIMARY KEY (failure, site)
) WITHOUT ROWID;

-- What a device's tensors were for.
CREATE TABLE kinds (
  failure INTEGER NOT NULL,           -- 0 is the device's peak
  device INTEGER NOT NULL,
  position INTEGER NOT NULL,
  kind TEXT NOT NULL,
  module TEXT,
  dtype TEXT,
  trainable INTEGER,
  bytes INTEGER NOT NULL,
  PRIMARY KEY (failure, device, position)
) WITHOUT ROWID;

-- What kept a site's blocks alive, as of the search that explained the most of them.
CREATE TABLE holders (
  site INTEGER NOT NULL REFERENCES sites,
  position INTEGER NOT NULL,
  path TEXT NOT NULL,
  traits TEXT NOT NULL,               -- words, separated by spaces
  bytes INTEGER NOT NULL,
  blocks INTEGER NOT NULL,
  visible_bytes INTEGER NOT NULL,     -- what the holding tensors show of those bytes
  PRIMARY KEY (site, position)
) WITHOUT ROWID;

-- What the agent and the simulator saw of the job's set-up.
CREATE TABLE facts (
  failure INTEGER NOT NULL,           -- 0 is the latest that is known
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (failure, name)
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

-- What NVML said of a device, at a moment when no call to the driver was under way.
CREATE TABLE readings (
  moment INTEGER NOT NULL,            -- 0 is the latest, -1 the highest, any other a failure's id
  device INTEGER NOT NULL,
  time_ns INTEGER NOT NULL,
  process_bytes INTEGER,
  card_bytes INTEGER,                 -- in use by all processes
  rounding_bytes INTEGER NOT NULL,    -- the rest of the 2 MiB pages that plain allocations lie in
  pool_idle_bytes INTEGER NOT NULL,   -- reserved by stream-ordered pools, and not handed out
  unmapped_bytes INTEGER NOT NULL,    -- of tensors with no memory beneath them
  unmeasured_loads INTEGER NOT NULL,  -- contexts and code whose cost could not be measured
  PRIMARY KEY (moment, device)
) WITHOUT ROWID;

-- What the sites of the layers `driver`, `process` and `imported` held at a reading.
CREATE TABLE reading_shares (
  moment INTEGER NOT NULL,
  device INTEGER NOT NULL,
  site INTEGER NOT NULL REFERENCES sites,
  bytes INTEGER NOT NULL,
  tensor_bytes INTEGER NOT NULL,      -- of those, what tensors lay in
  PRIMARY KEY (moment, device, site)
) WITHOUT ROWID;

-- The other processes on the device at a reading.
CREATE TABLE neighbours (
  moment INTEGER NOT NULL,
  device INTEGER NOT NULL,
  pid INTEGER NOT NULL,
  bytes INTEGER,
  PRIMARY KEY (moment, device, pid)
) WITHOUT ROWID;

CREATE TABLE host_memory (
  moment TEXT PRIMARY KEY,            -- first, tightest, latest, or previous: a second or two before the latest
  time_ns INTEGER NOT NULL,
  total_bytes INTEGER NOT NULL,       -- these two include swap
  available_bytes INTEGER NOT NULL,
  resident_bytes INTEGER NOT NULL,    -- this process's, without files
  shared_bytes INTEGER NOT NULL,      -- /dev/shm and the like, of the cgroup or else of the host
  cgroup_limit_bytes INTEGER,
  cgroup_used_bytes INTEGER,          -- without the page cache, which can be given back
  oom_kills INTEGER                   -- by the kernel, in the cgroup
) WITHOUT ROWID;

-- Every distribution in the site-packages folders that frames come from.
CREATE TABLE packages (
  folder TEXT NOT NULL,
  name TEXT NOT NULL,                 -- in lower case, with dashes
  version TEXT NOT NULL,
  on_stacks INTEGER NOT NULL,         -- one of its files has a frame
  PRIMARY KEY (folder, name, version)
) WITHOUT ROWID;

-- Those of a fixed list of environment variables that were set when recording began.
CREATE TABLE variables (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
