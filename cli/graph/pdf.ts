import { createRequire } from 'node:module';
import { buffer } from 'node:stream/consumers';
import { type Font, openSync } from 'fontkit';
import PDFDocument from 'pdfkit';

type Point = [number, number];

/** The drawing operations of Graphviz's JSON that our graphs use. Capitals are filled. */
type Operation =
  | { op: 'c' | 'C'; color: string }
  | { op: 'S'; style: string }
  | { op: 'F'; size: number }
  | { op: 'b' | 'B' | 'p' | 'P'; points: Point[] }
  | { op: 'T'; pt: Point; align: 'l' | 'c' | 'r'; text: string };

type Shape = Partial<Record<'_draw_' | '_hdraw_' | '_ldraw_', Operation[]>>;

interface Layout {
  bb: string;
  objects?: Shape[];
  edges?: Shape[];
}

const MARGIN = 18;
/** Some readers refuse a larger page. */
const LARGEST_PAGE = 14_400;
const LATIN = /^[ -~\xa0-\xff]*$/;
const JAPANESE_FONT = createRequire(import.meta.url).resolve(
  '@fontsource/kosugi/files/kosugi-japanese-400-normal.woff',
);

/** `missing` holds the characters that neither font has. */
export async function toPdf(json: string): Promise<{ pdf: Buffer; missing: string[] }> {
  const { bb, objects = [], edges = [] } = JSON.parse(json) as Layout;
  const [, , width = 0, height = 0] = bb.split(',').map(Number);
  const scale = Math.min(1, (LARGEST_PAGE - 2 * MARGIN) / Math.max(width, height));
  const page = new PDFDocument({
    size: [width * scale + 2 * MARGIN, height * scale + 2 * MARGIN],
    margin: 0,
    info: { Creator: 'noroshi' },
  });
  page.registerFont('Japanese', JAPANESE_FONT);
  // Graphviz counts upwards from the bottom, so each y is negated as it is drawn.
  page.translate(MARGIN, MARGIN + height * scale).scale(scale);
  const nonLatin = new Set<string>();
  for (const shape of [...edges, ...objects]) {
    for (const operations of [shape._draw_, shape._hdraw_, shape._ldraw_]) draw(page, operations ?? [], nonLatin);
  }
  page.end();
  return { pdf: await buffer(page), missing: missingFromJapaneseFont([...nonLatin]) };
}

function missingFromJapaneseFont(characters: string[]): string[] {
  if (characters.length === 0) return [];
  const font = openSync(JAPANESE_FONT) as Font;
  return characters.filter((character) => !font.hasGlyphForCodePoint(character.codePointAt(0)!));
}

/** Adds to `nonLatin` the characters that it writes in the Japanese font. */
function draw(page: PDFKit.PDFDocument, operations: Operation[], nonLatin: Set<string>): void {
  let [pen, fill] = ['black', 'white'];
  page.save();
  for (const step of operations) {
    if (step.op === 'c') pen = step.color;
    else if (step.op === 'C') fill = step.color;
    else if (step.op === 'S' && step.style === 'dashed') page.dash(4, { space: 3 });
    else if (step.op === 'F') page.fontSize(step.size);
    else if (step.op === 'T') write(page.fillColor(pen), step, nonLatin);
    else if ('points' in step) {
      const [first, ...rest] = step.points.map(([x, y]) => `${x},${-y}`);
      page.path(step.op.toLowerCase() === 'b' ? `M${first} C${rest.join(' ')}` : `M${first} L${rest.join(' ')} Z`);
      if (step.op === 'B' || step.op === 'P') page.fillAndStroke(fill, pen);
      else page.stroke(pen);
    }
  }
  page.restore();
}

function write(page: PDFKit.PDFDocument, { pt, align, text }: Operation & { op: 'T' }, nonLatin: Set<string>): void {
  // Graphviz's JSON doubles a backslash. macOS keeps a voiced kana as two characters, which the font has only as one.
  const shown = text.replaceAll('\\\\', '\\').normalize('NFC');
  const parts = (shown.match(/[ -~\xa0-\xff]+|[^ -~\xa0-\xff]+/g) ?? []).map((part) => {
    const font = LATIN.test(part) ? 'Helvetica' : 'Japanese';
    page.font(font);
    if (font === 'Japanese') for (const character of part) nonLatin.add(character);
    return { part, font, width: page.widthOfString(part) };
  });
  let x = pt[0] - parts.reduce((sum, { width }) => sum + width, 0) * { l: 0, c: 0.5, r: 1 }[align];
  for (const { part, font, width } of parts) {
    page.font(font).text(part, x, -pt[1], { lineBreak: false, baseline: 'alphabetic' });
    x += width;
  }
}
