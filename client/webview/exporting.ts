import type { Argument } from "../src/preview/messages";
import type { Picture } from "./picture";

export type Format = Argument<"savePicture">["format"];

const PNG_SCALE = 2;
// A browser makes no canvas with a longer side or more pixels than these.
const LONGEST_SIDE = 32_000;
const MOST_PIXELS = 120_000_000;

/** The content of the file, in base64. It is Graphviz's own picture, without the selection or any handle. */
export async function exportPicture({ svg, view }: Picture, format: Format): Promise<string> {
  const address = await (format === "png" ? pngAddress(svg) : dataAddress(format === "svg" ? svg : view.dot));
  return address.slice(address.indexOf(",") + 1);
}

async function pngAddress(svg: string): Promise<string> {
  const image = Object.assign(new Image(), { src: await dataAddress(svg) });
  await image.decode();
  const { naturalWidth: width, naturalHeight: height } = image;
  const scale = Math.min(
    PNG_SCALE,
    LONGEST_SIDE / Math.max(width, height),
    Math.sqrt(MOST_PIXELS / (width * height)),
  );
  const canvas = Object.assign(document.createElement("canvas"), {
    width: width * scale,
    height: height * scale,
  });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/png");
}

function dataAddress(text: string): Promise<string> {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.readAsDataURL(new Blob([text], { type: "image/svg+xml" }));
  });
}
