import type { Usage } from "../protocol";

const exact = (count: number) => count.toLocaleString("en");
const rounded = (count: number) => count.toLocaleString("en", { notation: "compact" });

/** As the terminal words it. */
export function usageInFull({ inputTokens, outputTokens, cachedTokens, cost }: Usage): string {
  const cached = cachedTokens ? ` (${exact(cachedTokens)} cached)` : "";
  return `${exact(inputTokens)} in${cached}, ${exact(outputTokens)} out${price(cost)}`;
}

export function usageInShort({ inputTokens, outputTokens, cost }: Usage): string {
  return `${rounded(inputTokens)} in, ${rounded(outputTokens)} out${price(cost)}`;
}

function price(dollars: number | undefined): string {
  if (dollars === undefined) return "";
  return ` · $${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`;
}
