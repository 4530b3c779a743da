
-- What only the report and the exports read.

-- A layer's history, without gaps: each slice lasts until the next begins, and the last until the layer's
-- last change. What `sites` has as live follows.
CREATE TABLE slices (
  device INTEGER NOT NULL,
  layer TEXT NOT NULL,
  position INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  highest_ns INTEGER NOT NULL,        -- when the layer held the most in it
  highest_bytes INTEGER NOT NULL,
  PRIMARY KEY (device, layer, position)
) WITHOUT ROWID;

-- How a site at a slice's highest differs from the same at the slice before.
CREATE TABLE slice_changes (
  device INTEGER NOT NULL,
  layer TEXT NOT NULL,
  position INTEGER NOT NULL,
  site INTEGER NOT NULL REFERENCES sites,
  bytes INTEGER NOT NULL,
  blocks INTEGER NOT NULL,
  PRIMARY KEY (device, layer, position, site)
) WITHOUT ROWID;

-- What a site's tensors were for.
CREATE TABLE site_kinds (
  site INTEGER NOT NULL REFERENCES sites,
  kind TEXT NOT NULL,
  bytes_at_peak INTEGER NOT NULL,
  most_bytes INTEGER NOT NULL,        -- that one inventory found
  PRIMARY KEY (site, kind)
) WITHOUT ROWID;

-- One call of a phase, or several that were close together.
CREATE TABLE phase_spans (
  phase INTEGER NOT NULL REFERENCES phases,
  position INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  calls INTEGER NOT NULL,
  busy_ns INTEGER NOT NULL,           -- without the time between the calls
  PRIMARY KEY (phase, position)
) WITHOUT ROWID;

-- When batches began: each forward pass or call of `generate`, or in a long job every so many.
CREATE TABLE batches (
  position INTEGER PRIMARY KEY,
  number INTEGER NOT NULL,            -- from 1
  start_ns INTEGER NOT NULL
);

-- PyTorch's segments on the device of one of its out-of-memory errors.
CREATE TABLE segments (
  failure INTEGER NOT NULL REFERENCES failures,
  address INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  site INTEGER NOT NULL REFERENCES sites,
  PRIMARY KEY (failure, address)
) WITHOUT ROWID;

-- The tensors in them. Where there are too many, a row stands for a run of small ones.
CREATE TABLE segment_blocks (
  failure INTEGER NOT NULL REFERENCES failures,
  address INTEGER NOT NULL,
  bytes INTEGER NOT NULL,             -- to the end of the last
  used_bytes INTEGER NOT NULL,        -- without the gaps between them
  blocks INTEGER NOT NULL,
  site INTEGER NOT NULL REFERENCES sites,  -- of the largest
  PRIMARY KEY (failure, address)
) WITHOUT ROWID;
