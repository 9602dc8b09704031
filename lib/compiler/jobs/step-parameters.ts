// Finds the parameters of a step's queries that hold the run's time. Any other may be a key, or another period's time.
import { isReserved } from '../../sql/template.ts';
import { isNameOfTime } from '../../sql/windows/time-tests.ts';

const TIMES: Record<string, string> = {
  date: '@run_date',
  start: '@period_start',
  end: '@period_end',
  due: '@run_time',
};

/** Matches `day: run.date` and `const day = run.date`, also if the time is turned into text. */
const GIVES_TIME = /\b(\w+)\s*[:=]\s*(?:\w+\.)?run\.(date|start|end|due)(?:\.toISOString\(\))?(?=\s*[,;}]|\s*$)/gm;
const DESTRUCTURES_RUN = /\{([\w\s,]*)\}\s*=\s*(?:\w+\.)?run\b(?!\.)/g;

/** The run's parameter for each name that the code gives one of the run's times, in lower case. */
export function timesPassedBy(code: string, hasOwnRun: boolean): Map<string, string> {
  if (hasOwnRun) return new Map();
  const taken = [...code.matchAll(DESTRUCTURES_RUN)].flatMap(([, names]) => names!.match(/\w+/g) ?? []);
  const pairs = [
    ...taken.map((name) => [name, name]),
    ...Array.from(code.matchAll(GIVES_TIME), (found) => found.slice(1)),
  ];
  return new Map(
    pairs.flatMap(([name, time]) => (Object.hasOwn(TIMES, time!) ? [[name!.toLowerCase(), TIMES[time!]!]] : [])),
  );
}

/** The names that a loop gives one value after another, and those that are set to them, in lower case. */
export function loopedIn(code: string): Set<string> {
  const variables = Array.from(code.matchAll(/\bfor\s*\(\s*(?:const|let|var)\s+(\w+)/g), ([, name]) => name!);
  const isLooped = (value: string): boolean => variables.some((name) => value.match(/\w+/g)?.includes(name));
  const copies = [...code.matchAll(/\b(\w+)\s*[:=]([^,;{}\n]*)/g)].flatMap(([, name, value]) =>
    isLooped(value!) ? name! : [],
  );
  return new Set([...variables, ...copies].map((name) => name.toLowerCase()));
}

/** Matches `day = @x`, with or without a conversion on either side, and `@x AS day`. */
const NAMES_PARAMETER = /\b(\w+)`?(?:, ?'[^']*')?\)?\s*=\s*(?:\w+\((?:'[^']*', ?)?)?@(\w+)|@(\w+)\)?\s+AS\s+(\w+)/gi;

/** The SQL with `@run_date` in place of each parameter that a column with a time's name is to equal, unless it is `looped`. */
export function withGuessedTimes(sql: string, looped: ReadonlySet<string>): string {
  return sql.replace(NAMES_PARAMETER, (found, tested?: string, against?: string, given?: string, alias?: string) => {
    const [column, parameter] = [(tested ?? alias)!.toLowerCase(), (against ?? given)!];
    return isNameOfTime(column) && !isReserved(parameter.toLowerCase()) && !looped.has(parameter.toLowerCase())
      ? found.replace(`@${parameter}`, '@run_date')
      : found;
  });
}
