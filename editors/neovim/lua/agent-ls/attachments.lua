--- The chips that go with the next message.
local buffers = require("agent-ls.buffers")
local signals = require("agent-ls.signals")
local text = require("agent-ls.text")

local M = {}

---@class agent_ls.Chip
---@field label string
---@field attachment table As the protocol has it.

---@type agent_ls.Chip[]
M.chips = {}

---@param chip agent_ls.Chip
function M.add(chip)
  if not vim.iter(M.chips):any(function(other)
    return vim.deep_equal(other, chip)
  end) then
    table.insert(M.chips, chip)
  end
  signals.emit("Update")
end

---@param path string
function M.add_file(path)
  M.add({ label = vim.fn.fnamemodify(path, ":~:."), attachment = { type = "file", uri = vim.uri_from_fname(path) } })
end

--- Attaches lines of the current buffer: of a characterwise or blockwise selection, only what is selected.
---@param first integer
---@param last integer
---@param visual boolean The range was `'<,'>`.
function M.add_selection(first, last, visual)
  local lines = visual and vim.fn.getregion(vim.fn.getpos("'<"), vim.fn.getpos("'>"), { type = vim.fn.visualmode() })
    or vim.api.nvim_buf_get_lines(0, first - 1, last, true)
  local name = vim.api.nvim_buf_get_name(0)
  local uri = name == "" and "untitled" or vim.uri_from_bufnr(0)
  M.add({
    label = ("%s:%d-%d"):format(name == "" and uri or vim.fn.fnamemodify(name, ":~:."), first, last),
    attachment = {
      type = "selection",
      uri = uri,
      text = text.well_formed(table.concat(lines, "\n")),
      startLine = first,
      endLine = last,
    },
  })
end

---@param command string
---@param output string
function M.add_output(command, output)
  M.add({
    label = "$ " .. text.one_line(command, 20),
    attachment = { type = "output", command = command, text = output },
  })
end

---@param index? integer The last one by default.
function M.remove(index)
  table.remove(M.chips, index or #M.chips)
  signals.emit("Update")
end

--- Removes all chips. Returns them, and the attachments to send, with the active file's cursor.
---@return agent_ls.Chip[], table[]
function M.take()
  local chips, window = M.chips, buffers.file_window()
  M.chips = {}
  local attachments = vim.tbl_map(function(chip)
    return chip.attachment
  end, chips)
  if window then
    local uri = vim.uri_from_bufnr(vim.api.nvim_win_get_buf(window))
    table.insert(attachments, { type = "cursor", uri = uri, line = vim.api.nvim_win_get_cursor(window)[1] })
  end
  return chips, attachments
end

--- The chips for a window bar. A click removes one.
function M.bar()
  local parts = {}
  for index, chip in ipairs(M.chips) do
    local label = text.bar((" %s × "):format(chip.label), "AgentLsChip")
    parts[index] = ("%%%d@v:lua.require'agent-ls.attachments'.remove@%s%%*%%X"):format(index, label)
  end
  return table.concat(parts, " ")
end

return M
