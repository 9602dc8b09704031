import { render, type JSX } from 'preact';
import { Overlays } from './actions.tsx';
import { adoptToken } from './api.ts';
import { restoreTheme } from './frame.tsx';
import { GridPage } from './grid.tsx';
import { JobPage } from './job.tsx';
import { onKey } from './keys.tsx';
import { OverviewPage } from './overview.tsx';
import { linkTo, routeOf, type Route } from './route.ts';
import { RunPage } from './run.tsx';

function pageFor({ pipeline, run, job, query }: Route): JSX.Element {
  const key = linkTo({ pipeline, run, job });
  if (pipeline === undefined) return <OverviewPage />;
  if (run === undefined) return <GridPage key={key} pipeline={pipeline} page={Number(query.page ?? 0)} />;
  if (job === undefined) return <RunPage key={key} pipeline={pipeline} run={run} tab={query.tab} />;
  return <JobPage key={key} pipeline={pipeline} run={run} job={job} attempt={query.attempt} />;
}

function show(): void {
  adoptToken();
  document.querySelector('dialog')?.close();
  render(
    <>
      {pageFor(routeOf(location.hash))}
      <Overlays key="overlays" />
    </>,
    document.body,
  );
}

restoreTheme();
addEventListener('hashchange', show);
addEventListener('keydown', onKey);
show();
