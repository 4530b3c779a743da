-- What made each device's peak, and the life of each tensor in a few iterations. Formats 4 and 5 have none of this.

CREATE TABLE peaks (
  device INTEGER PRIMARY KEY,
  bytes INTEGER NOT NULL,             -- of tensors; a job that was killed may have gone higher since
  site INTEGER NOT NULL REFERENCES sites,  -- whose allocation reached it
  steps INTEGER NOT NULL,             -- that were complete by then
  stranded_bytes INTEGER NOT NULL     -- free in segments that PyTorch could not have given back
);

-- From the start of one forward pass, or of one token's, to the start of the next. Those are kept in which a stage
-- reached its highest, and the one that the latest failure cut short.
CREATE TABLE iterations (
  failure INTEGER NOT NULL,           -- 0 for those that hold a stage's peak
  device INTEGER NOT NULL,
  position INTEGER NOT NULL,
  first_allocation INTEGER NOT NULL,
  last_allocation INTEGER NOT NULL,
  peak_bytes INTEGER NOT NULL,
  carried INTEGER NOT NULL,           -- how many of its tensors' rows are from before it
  batch_size INTEGER NOT NULL,        -- these three are of the model's first tensor; 0 if there was none
  input_elements INTEGER NOT NULL,
  has_tokens INTEGER NOT NULL,        -- it was a matrix of integers
  PRIMARY KEY (failure, device, position)
) WITHOUT ROWID;

-- The tensors that were live in it, in the order of their allocation, without those that were small and short-lived.
-- Like ones that outlast the whole iteration share a row.
CREATE TABLE iteration_tensors (
  failure INTEGER NOT NULL,
  device INTEGER NOT NULL,
  iteration INTEGER NOT NULL,         -- its `position`
  position INTEGER NOT NULL,
  freed_after INTEGER,                -- the `position` of the last allocation before that; NULL if it outlived the iteration
  site INTEGER NOT NULL REFERENCES sites,
  module INTEGER NOT NULL,            -- that owns it, that made it, or whose forward pass made its `node`; 0 is none
  node TEXT,                          -- of the autograd graph, for what was made in backward
  kind TEXT NOT NULL,
  dtype TEXT,                         -- NULL unless an inventory met it
  trainable INTEGER,
  no_grad INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  blocks INTEGER NOT NULL,
  PRIMARY KEY (failure, device, iteration, position)
) WITHOUT ROWID;

-- The modules that those rows refer to. Those of one model are numbered in the order in which it lists them.
CREATE TABLE modules (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,                 -- as in `kinds`
  class TEXT NOT NULL,
  model INTEGER NOT NULL,             -- the id of its outermost module, which need have no row
  layer INTEGER NOT NULL,             -- the repeated block that it is, or is in; 0 is none
  weight_rows INTEGER NOT NULL,       -- these two are of its own largest parameter, even if that is tied or sharded
  weight_elements INTEGER NOT NULL,
  other_elements INTEGER NOT NULL,    -- of its other parameters together
  trainable INTEGER NOT NULL
);
