import type { JSX } from 'preact';
import type { JobView, TrendPoint } from '../../api/views.ts';
import { Panel } from '../shared/components.tsx';
import { counted, formatBytes, formatCount, formatDollars, formatDuration, TIB } from '../shared/format.ts';
import { linkTo } from '../shared/route.ts';

interface Measure {
  name: string;
  of: (point: TrendPoint) => number | undefined;
  format: (value: number) => string;
}

export function Trends({ view }: { view: JobView }): JSX.Element | null {
  const { trend, dollarsPerTib } = view;
  const measures: Measure[] = [
    { name: 'Duration', of: ({ durationMs }) => durationMs, format: formatDuration },
    { name: 'Rows', of: ({ rows }) => rows, format: formatCount },
    { name: 'Bytes processed', of: ({ bytes }) => bytes, format: formatBytes },
    {
      name: `Cost at $${dollarsPerTib}/TiB`,
      of: ({ bytes }) => (bytes === undefined || !dollarsPerTib ? undefined : (bytes / TIB) * dollarsPerTib),
      format: formatDollars,
    },
  ];
  const known = measures.filter(({ of }) => trend.some((point) => of(point) !== undefined));
  if (known.length === 0) return null;
  return (
    <Panel title={`Last ${counted(trend.length, 'run')}`} aside={<span class="muted">oldest first</span>}>
      {known.map((measure) => (
        <Chart key={measure.name} view={view} {...measure} />
      ))}
    </Panel>
  );
}

function Chart({ view: { pipeline, run, job, trend }, name, of, format }: Measure & { view: JobView }): JSX.Element {
  const values = trend.flatMap((point) => of(point) ?? []).sort((a, b) => a - b);
  const [median, most] = [values[values.length >> 1]!, values.at(-1)!];
  const own = trend.filter((point) => point.run === run).map(of)[0];
  return (
    <figure class="chart">
      <figcaption>
        <span>
          {name} {own !== undefined && <strong>{format(own)}</strong>}
        </span>
        <span class="muted">
          median {format(median)} · most {format(most)}
        </span>
      </figcaption>
      <div aria-hidden="true">
        {trend.map((point) => {
          const value = of(point);
          const title = `${point.run}: ${value === undefined ? 'no result' : format(value)}`;
          return (
            <a
              key={point.run}
              class={point.run === run ? 'own' : undefined}
              href={linkTo({ pipeline, run: point.run, job })}
              title={title}
              tabIndex={-1}
            >
              {value !== undefined && <span style={{ height: `${most > 0 ? (value / most) * 100 : 0}%` }} />}
            </a>
          );
        })}
      </div>
    </figure>
  );
}
