--- The chips that go with the next message.
local buffers = require("agent-ls.buffers")
local images = require("agent-ls.images")
local signals = require("agent-ls.signals")
local text = require("agent-ls.text")

local M = {}

---@type table[] The attachments, as the protocol has them.
M.chips = {}

---@param attachment table
local function add(attachment)
  if not vim.iter(M.chips):any(function(other)
    return vim.deep_equal(other, attachment)
  end) then
    table.insert(M.chips, attachment)
  end
  signals.emit("Update")
end

---@param image? table
---@param problem? string
local function add_image(image, problem)
  if image then
    add(image)
  elseif problem then
    text.notify(problem)
  end
end

---@param path string
function M.add_file(path)
  if images.is_image_file(path) then
    return add_image(images.from_file(path))
  end
  add({ type = "file", uri = vim.uri_from_fname(path) })
end

function M.add_clipboard_image()
  add_image(images.from_clipboard())
end

--- Attaches lines of the current buffer: of a characterwise or blockwise selection, only what is selected.
---@param first integer
---@param last integer
---@param visual boolean The range was `'<,'>`.
function M.add_selection(first, last, visual)
  local lines = visual and vim.fn.getregion(vim.fn.getpos("'<"), vim.fn.getpos("'>"), { type = vim.fn.visualmode() })
    or vim.api.nvim_buf_get_lines(0, first - 1, last, true)
  add({
    type = "selection",
    uri = vim.api.nvim_buf_get_name(0) == "" and "untitled" or vim.uri_from_bufnr(0),
    text = text.well_formed(table.concat(lines, "\n")),
    startLine = first,
    endLine = last,
  })
end

---@param command string
---@param output string
function M.add_output(command, output)
  add({ type = "output", command = command, text = output })
end

--- Undoes `take`. The cursor is left out, because each message gets it anew.
---@param attachments table[]
function M.restore(attachments)
  for _, attachment in ipairs(attachments) do
    if attachment.type ~= "cursor" then
      add(attachment)
    end
  end
end

---@param index? integer The last one by default.
function M.remove(index)
  table.remove(M.chips, index or #M.chips)
  signals.emit("Update")
end

--- Removes all chips, and returns them with the active file's cursor.
---@return table[]
function M.take()
  local attachments, window = M.chips, buffers.file_window()
  M.chips = {}
  if window then
    local uri = vim.uri_from_bufnr(vim.api.nvim_win_get_buf(window))
    table.insert(attachments, { type = "cursor", uri = uri, line = vim.api.nvim_win_get_cursor(window)[1] })
  end
  return attachments
end

---@param chip table
---@return string
local function label_of(chip)
  if chip.type == "image" then
    return chip.name
  elseif chip.type == "output" then
    return "$ " .. text.one_line(chip.command, 20)
  end
  local name = chip.uri == "untitled" and chip.uri or vim.fn.fnamemodify(vim.uri_to_fname(chip.uri), ":~:.")
  return chip.type == "selection" and ("%s:%d-%d"):format(name, chip.startLine, chip.endLine) or name
end

--- The chips for a window bar. A click removes one.
function M.bar()
  local parts = {}
  for index, chip in ipairs(M.chips) do
    local label = text.bar((" %s × "):format(label_of(chip)), "AgentLsChip")
    parts[index] = ("%%%d@v:lua.require'agent-ls.attachments'.remove@%s%%*%%X"):format(index, label)
  end
  return table.concat(parts, " ")
end

return M
