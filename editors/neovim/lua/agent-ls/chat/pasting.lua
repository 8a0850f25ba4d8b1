--- Pastes into the chat and the input. A terminal delivers a dropped file as a paste of its path.
local attachments = require("agent-ls.attachments")
local draft = require("agent-ls.chat.draft")
local images = require("agent-ls.images")
local view = require("agent-ls.chat.view")

local M = {}

local LONGEST_DROP = 4096

--- Splits as a shell does, but expands nothing. An open quote gives no words.
---@param line string
---@return string[]
local function shell_words(line)
  local words, word, quote, escaped = {}, "", nil, false
  for character in (line .. " "):gmatch(".") do
    if escaped then
      local stays = quote and not character:find('["\\$`]')
      word, escaped = word .. (stays and "\\" or "") .. character, false
    elseif character == "\\" and quote ~= "'" then
      escaped = true
    elseif character == quote then
      quote = nil
    elseif not quote and character:find("['\"]") then
      quote = character
    elseif not quote and character:find("[ \t\n]") then
      table.insert(words, word ~= "" and word or nil)
      word = ""
    else
      word = word .. character
    end
  end
  return quote and {} or words
end

---@param name string
---@return string
local function path_of(name)
  return vim.startswith(name, "file:///") and vim.uri_to_fname(name) or vim.fs.normalize(name, { expand_env = false })
end

--- Gives none unless the paste is nothing but the full paths of images, bare or quoted.
---@param pasted string
---@return string[]?
local function dropped_images(pasted)
  if #pasted > LONGEST_DROP then
    return nil
  end
  for _, names in ipairs({ vim.split(vim.trim(pasted), "\n"), shell_words(pasted) }) do
    local paths = vim.tbl_map(path_of, names)
    local all_are_images = vim.iter(paths):all(function(path)
      return vim.startswith(path, "/") and images.is_image_file(path)
    end)
    if #paths > 0 and all_are_images then
      return paths
    end
  end
end

--- Neovim has no event for a paste, only this function to wrap. Other buffers get theirs untouched.
function M.watch()
  local paste, chunks = vim.paste, {}
  ---@diagnostic disable-next-line: duplicate-set-field
  vim.paste = function(lines, phase)
    local buffer = vim.api.nvim_get_current_buf()
    if (buffer ~= draft.buffer() and buffer ~= view.buffer()) or vim.fn.getcmdtype() ~= "" then
      return paste(lines, phase)
    end
    if phase < 2 then
      chunks = {}
    end
    table.insert(chunks, table.concat(lines, "\n"))
    if phase == 1 or phase == 2 then -- More is to come, and a path may be cut anywhere.
      return true
    end
    local pasted = table.concat(chunks)
    chunks = {}
    local paths = dropped_images(pasted)
    if paths then
      vim.iter(paths):each(attachments.add_file)
      return true
    end
    if buffer == draft.buffer() then
      table.insert(draft.pasted, pasted)
    end
    return paste(vim.split(pasted, "\n", { plain = true }), -1)
  end
end

return M
