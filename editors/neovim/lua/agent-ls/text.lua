--- Prepares foreign text for the screen.
local M = {}

local UTF8_SEQUENCES = {
  "^[\194-\223].",
  "^\224[\160-\191].",
  "^[\225-\236\238\239]..",
  "^\237[\128-\159].",
  "^\240[\144-\191]..",
  "^[\241-\243]...",
  "^\244[\128-\143]..",
}

--- Neovim spells out control codes by itself, so this hides nothing.
---@param text string
---@return string[]
function M.lines(text)
  return vim.split((text:gsub("\r\n", "\n"):gsub("\n$", "")), "\n", { plain = true })
end

--- Replaces bytes that are not UTF-8, which JSON cannot carry.
---@param text string
---@return string
function M.well_formed(text)
  local repaired = text:gsub("[\128-\255][\128-\191]*", function(sequence)
    for _, pattern in ipairs(UTF8_SEQUENCES) do
      local character = sequence:match(pattern)
      if character then
        return character == sequence and character or character .. "�"
      end
    end
    return "�"
  end)
  return repaired
end

--- A command's output as a terminal would leave it: no escape sequences, no overwritten progress bars.
---@param output string
---@return string
function M.terminal_output(output)
  local plain = M.well_formed(output)
    :gsub("\27%][^\7\27\n]*\7", "")
    :gsub("\27%][^\7\27\n]*\27\\", "")
    :gsub("\27%[[0-?]*[ -/]*[@-~]?", "")
    :gsub("\27[ -/]*[0-~]?", "")
    :gsub("[%z\1-\8\11\12\14-\31]", "")
  local lines = vim.split(plain, "\n", { plain = true })
  for index, line in ipairs(lines) do
    lines[index] = line:gsub("\r+$", ""):match("^.*\r(.*)$") or line:gsub("\r", "")
  end
  return table.concat(lines, "\n")
end

---@param text string
---@param length integer
function M.one_line(text, length)
  local line = vim.trim((text:gsub("[%s%c]+", " ")))
  return vim.fn.strchars(line) > length and vim.fn.strcharpart(line, 0, length - 1) .. "…" or line
end

--- Text for 'winbar' or 'statusline', where a bare % could start an expression.
---@param text string
---@param group string
function M.bar(text, group)
  return ("%%#%s#%s"):format(group, (text:gsub("%c", " "):gsub("%%", "%%%%")))
end

---@param count integer
---@param noun string
function M.plural(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param message string
---@param level? integer A warning by default.
function M.notify(message, level)
  vim.notify("agent-ls: " .. message, level or vim.log.levels.WARN)
end

return M
