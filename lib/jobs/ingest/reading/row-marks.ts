// Tells each chunk which of its rows are not data, since a chunk can't see that by itself. Adding up a whole table is slow,
// so it is surveyed only if a row near its start, one at its end or one that the lookout notices may be a total.
import { HEAD_BYTES, type IngestSpec } from '../../../compiler/ingest/spec.ts';
import { counted } from '../../../counted.ts';
import { UserError } from '../../../user-error.ts';
import type { Cut, Notices, PlacedRecord, RowMarks } from './cuts.ts';
import type { Layout } from './layout.ts';
import { lookoutFor } from './lookout.ts';
import { RecordReader } from './record-reader.ts';
import type { Finding } from './report-rows.ts';
import { settingAsYaml, withoutValues } from './skip-rows.ts';
import { KEPT_AS, Survey } from './survey.ts';

export const PROBLEMS: Record<Finding['kind'], string> = {
  total: 'is the total of other rows, which would count twice',
  part: 'breaks down amounts that other rows hold too, which would count twice',
  units: 'is a second header row, such as one of units',
  note: 'is a note under the table',
};

const TOP_ROWS = 1000;
/** No more of a file is added up, because that must be done within one call. Later rows go by their looks alone. */
const MAX_BYTES = 1024 ** 3;
/** A chunk's marks are stored in a record of limited size. */
const MAX_FINDINGS = 10_000;
/** How many cuts are held back, since the closing rows may span two chunks. */
const MAX_HELD = 2;

type Cuts = AsyncIterable<Cut>;

interface Table {
  name: string;
  head: Buffer;
  layout: Layout;
  /** Its cuts from where this call begins, and from its first row with their text. */
  read: (notices?: Notices) => Cuts;
  reread: () => Cuts;
  /** As on the last cut of an earlier call. */
  lastFound?: number;
}

export async function* markRows(table: Table, spec: IngestSpec): Cuts {
  const { head, layout } = table;
  if (layout.format === 'jsonl') return yield* table.read();
  const top = new Survey(layout, spec);
  const isShort = head.length < HEAD_BYTES;
  const reader = new RecordReader(head, layout.syntax, { whole: isShort, ...layout.body });
  top.read(reader, TOP_ROWS);
  const isAll = isShort && reader.next >= head.length;
  top.finish(isAll);
  const notices = isAll || spec.keepRows?.includes('totals') ? undefined : lookoutFor(top.sample, layout);
  const isTopInDoubt = top.found.length > 0 || top.firstStandsOut();

  let survey = isAll ? top : undefined;
  let { lastFound } = table;
  /** The rows before `unmarked` have gone to their chunks, so it is too late to mark one of those. */
  async function surveyAll(unmarked: number): Promise<void> {
    survey = await surveyOf(table, spec);
    const [first] = survey.found;
    if (lastFound === undefined && first && first.row < unmarked) {
      const problem = `row ${first.row} ${PROBLEMS[first.kind]}; ${adviceOf(survey)}`;
      throw new UserError(problem, { file: table.name, line: first.line });
    }
    lastFound = survey.found.reduce((latest, { row }) => Math.max(latest, row), 0);
  }
  function presume(rows: PlacedRecord[]): void {
    const totals = rows.flatMap((row) => top.presumedTotal(row));
    if (totals.length > 0) survey = (survey ?? top).include(totals);
  }

  const last = spec.skipRows?.last ?? 0;
  const held: Cut[] = [];
  let standsOut = false;
  for await (const cut of table.read(notices)) {
    held.push(cut);
    const { from, to, noticed = [] } = cut;
    const isInReach = from.offset <= MAX_BYTES;
    // A call that takes over from another surveys again only if there are rows left to mark.
    const isDue = lastFound === undefined ? isTopInDoubt || (isInReach && noticed.length > 0) : lastFound >= from.row;
    if (!survey && isDue) await surveyAll(isTopInDoubt ? 0 : held[0]!.from.row);
    if (to.offset > MAX_BYTES) presume(noticed);
    const isKnown = (isAll || lastFound !== undefined) && to.offset <= MAX_BYTES;
    standsOut = !isKnown && (last > 0 || top.standsOut(cut.lastRow));
    while (held.length > (standsOut ? MAX_HELD : 0) && to.row - held[0]!.to.row >= last)
      yield { ...marked(held.shift()!, survey), lastFound };
  }
  const end = held.at(-1)?.to;
  if (!end) return;
  if (end.offset > MAX_BYTES) {
    if (last === 0) presume([{ record: held.at(-1)!.lastRow, row: end.row - 1, line: end.line - 1 }]);
  } else if (standsOut) await surveyAll(held[0]!.from.row);
  for (const cut of held) yield { ...marked(cut, survey, last > 0 ? end.row - last : undefined), lastFound };
}

async function surveyOf({ layout, reread }: Table, spec: IngestSpec): Promise<Survey> {
  const survey = new Survey(layout, spec);
  for await (const { blocks, from, to } of reread()) {
    survey.read(new RecordReader(Buffer.concat(blocks), layout.syntax, { whole: true, line: from.line }));
    if (to.offset > MAX_BYTES || survey.count > MAX_FINDINGS)
      return survey.finish(false).include(survey.presumedTotal());
  }
  return survey.finish(true);
}

function marked(cut: Cut, survey: Survey | undefined, lastFrom?: number): Cut {
  const own = survey?.found.filter(({ row }) => row >= cut.from.row && row < cut.to.row) ?? [];
  if (own.length === 0) return lastFrom === undefined ? cut : { ...cut, marks: { lastFrom } };
  const suspects: RowMarks['suspects'] = {};
  for (const { kind, row } of own.slice(0, MAX_FINDINGS)) (suspects[kind] ??= []).push(row);
  const isExcusable = survey!.found.filter(({ kind }) => KEPT_AS[kind] === 'totals').length <= 1 || undefined;
  return { ...cut, marks: { lastFrom, suspects, advice: adviceOf(survey!), isExcusable } };
}

function adviceOf(survey: Survey): string {
  const { found } = survey;
  const kept = [...new Set(found.map(({ kind }) => KEPT_AS[kind]))];
  const more = found.length > 1 ? ` and ${counted(found.length - 1, 'other')}` : '';
  const setting = settingAsYaml(withoutValues(survey.setting()));
  return `to leave out this row${more}, set skip_rows: ${setting}; if it is data, set keep_rows: [${kept.join(', ')}]`;
}
