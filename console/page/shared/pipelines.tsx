import type { JSX } from 'preact';
import type { Overview, PipelineSummary } from '../../api/views.ts';
import { Age, Panel } from './components.tsx';
import { formatCount } from './format.ts';
import { linkTo } from './route.ts';

export function Pipelines({ pipelines }: Pick<Overview, 'pipelines'>): JSX.Element {
  return (
    <Panel title="Pipelines">
      {pipelines.length === 0 ? (
        <p class="empty">No pipeline has been run or deployed here yet.</p>
      ) : (
        <table>
          <thead>
            <tr>
              <th>Pipeline</th>
              <th class="number">Jobs</th>
              <th>Latest run</th>
              <th>Recent runs, newest first</th>
              <th>Schedule</th>
            </tr>
          </thead>
          <tbody>
            {pipelines.map((row) => (
              <tr key={row.pipeline}>
                <th>
                  <a data-stop href={linkTo({ pipeline: row.pipeline })}>
                    {row.pipeline}
                  </a>{' '}
                  <Tags {...row} />
                </th>
                <td class="number">{formatCount(row.jobs)}</td>
                <td class="nowrap">
                  {row.recent[0] ? (
                    <a href={linkTo(row.recent[0])}>{row.recent[0].run}</a>
                  ) : (
                    <span class="muted">none yet</span>
                  )}
                </td>
                <td>
                  <div class="strip">
                    {row.recent.map((run) => (
                      <a
                        key={run.run}
                        class={`mark ${run.state}`}
                        href={linkTo(run)}
                        tabIndex={-1}
                        title={`${run.run}: ${run.state}`}
                      />
                    ))}
                  </div>
                </td>
                <td class="muted nowrap">
                  <Schedule {...row} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Panel>
  );
}

export function Tags({ paused, retired, backfill, skipped }: PipelineSummary): JSX.Element {
  const missed = skipped.at(-1);
  return (
    <>
      {paused && <span class="tag late">paused by {paused.by}</span>}
      {retired && <span class="tag">retired</span>}
      {backfill && <span class="tag">backfilling</span>}
      {missed && <span class="tag">{`missed ${missed.from}${missed.count > 1 ? ` to ${missed.to}` : ''}`}</span>}
    </>
  );
}

export function Schedule({ schedule, timezone, nextDue, paused }: PipelineSummary): JSX.Element {
  if (schedule === undefined) return <>no schedule</>;
  return (
    <>
      <code>{schedule}</code> {timezone}
      {nextDue !== undefined && !paused && (
        <>
          {' · due '}
          <Age at={nextDue} />
        </>
      )}
    </>
  );
}
