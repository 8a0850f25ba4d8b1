-- Folds the entries on standard input as the Neovim chat does, and prints its items.
vim.opt.runtimepath:prepend(arg[1])
local render = require("agent-ls.chat.render")
local transcript = require("agent-ls.transcript").new()
for _, entry in ipairs(vim.json.decode(io.read("*a"))) do
  transcript:apply(entry)
end

local facts = vim.tbl_map(function(item)
  render.page(item) -- An item that cannot be drawn fails the test.
  return {
    id = item.id,
    kind = item.kind,
    text = item.text,
    level = item.level,
    summary = item.summary,
    outcome = item.outcome,
    blocks = item.code_blocks,
    open = item.open,
    takenBack = item.taken_back,
  }
end, transcript.items)
io.write(vim.json.encode(facts))
