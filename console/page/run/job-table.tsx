import type { JSX } from 'preact';
import { byUrgency } from '../../api/urgency.ts';
import type { RunJob, RunView } from '../../api/views.ts';
import { Badge, useFirst } from '../shared/components.tsx';
import { formatBytes, formatCount, formatDuration } from '../shared/format.ts';
import { linkTo } from '../shared/route.ts';

const ROWS_SHOWN = 500;

export function JobTable({ view: { pipeline, run }, jobs }: { view: RunView; jobs: RunJob[] }): JSX.Element {
  const [rows, more] = useFirst(ROWS_SHOWN, jobs.toSorted(byUrgency));
  return (
    <div class="scroll">
      <table class="jobs">
        <thead>
          <tr>
            <th>Job</th>
            <th>State</th>
            <th>Kind</th>
            <th class="number">Took</th>
            <th class="number">Rows</th>
            <th class="number">Bytes</th>
            <th>Detail</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ id, state, kind, spans, rows: count, bytes, detail }) => {
            const last = spans.at(-1);
            return (
              <tr key={id}>
                <th>
                  <a data-stop href={linkTo({ pipeline, run, job: id })}>
                    {id}
                  </a>
                </th>
                <td>
                  <Badge state={state} />
                </td>
                <td class="muted">{kind}</td>
                <td class="number">{last?.end !== undefined && formatDuration(last.end - last.start)}</td>
                <td class="number">{count !== undefined && formatCount(count)}</td>
                <td class="number">{bytes !== undefined && formatBytes(bytes)}</td>
                <td class="muted detail" title={detail}>
                  {detail}
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
      {more && <p class="empty">{more}</p>}
    </div>
  );
}
