/** Which images can be attached. The panel and the host both check, each before it reads a file. */

const MAX_MEGABYTES = 20;

export const isImage = (name: string) => /\.(png|jpe?g|gif|webp|bmp|tiff?)$/i.test(name);

export function whyRefused(name: string, bytes: number): string | undefined {
  if (!isImage(name))
    return `${name} is no PNG, JPEG, GIF, WebP, BMP or TIFF image. Attach other files from the explorer, or with @.`;
  if (bytes > MAX_MEGABYTES * 2 ** 20) return `${name} is larger than ${MAX_MEGABYTES} MB, so it was not attached.`;
  return undefined;
}
