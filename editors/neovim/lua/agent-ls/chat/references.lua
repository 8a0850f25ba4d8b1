--- Opens the file that the chat refers to at the cursor, in the user's own window.
local buffers = require("agent-ls.buffers")
local session = require("agent-ls.session")
local text = require("agent-ls.text")

local api = vim.api
local M = {}

local WHOLE_REFERENCES = { "%[[^%]]*%]%(([^)]+)%)", "`([^`]+)`", "([^%s`'\"()%[%]<>*,;]+)" }

--- A Markdown link, a code span and a bare word may each be the reference.
---@return { name: string, line?: integer }[]
local function readings()
  local line, column, found = api.nvim_get_current_line(), vim.fn.col("."), {}
  for _, pattern in ipairs(WHOLE_REFERENCES) do
    for first, written, after in line:gmatch("()" .. pattern .. "()") do
      if first <= column and column < after then
        local name, number = written:match("^(.-):(%d+)")
        if not name then
          name, number = written:match("^(.-)#L(%d+)")
        end
        name = vim.uri_decode((name or written):gsub("^@", ""):gsub("[.:!?]+$", ""))
        table.insert(found, { name = name, line = tonumber(number) })
      end
    end
  end
  return found
end

---@param uri string
---@param line? integer
local function open(uri, line)
  local buffer, window = vim.uri_to_bufnr(uri), buffers.file_window()
  window = window
    or vim.iter(api.nvim_tabpage_list_wins(0)):find(function(each)
      return vim.bo[api.nvim_win_get_buf(each)].buftype == ""
    end)
  if window and not vim.wo[window].winfixbuf then
    api.nvim_set_current_win(window)
  else
    vim.cmd("topleft vnew")
  end
  vim.bo[buffer].buflisted = true
  vim.cmd("normal! m'")
  vim.cmd.buffer({ count = buffer, mods = { hide = true } })
  if line then
    api.nvim_win_set_cursor(0, { math.max(math.min(line, api.nvim_buf_line_count(buffer)), 1), 0 })
    vim.cmd("normal! ^zv")
  end
end

function M.open_at_cursor()
  local found = readings()
  local names = vim.tbl_map(function(reading)
    return text.well_formed(reading.name)
  end, found)
  session.request("agent/findFiles", { names = names }, function(problem, result)
    for index, uris in ipairs(result and result.files or {}) do
      if #uris == 1 then
        return open(uris[1], found[index].line)
      elseif #uris > 1 then
        return vim.ui.select(uris, { prompt = "Open", format_item = vim.uri_to_fname }, function(uri)
          return uri and open(uri, found[index].line)
        end)
      end
    end
    text.notify(problem or "There is no file of the workspace under the cursor.")
  end)
end

return M
