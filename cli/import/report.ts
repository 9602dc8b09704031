// What is left to do, for a person to read.
import { groupBy } from '../../lib/group-by.ts';
import type { Todo } from './original.ts';

export interface Task {
  reason: string;
  names: string[];
}

/** Each reason once. The rare ones come first, so that one which a hundred tables share does not bury them. */
export function tasksOf(left: Todo[]): Task[] {
  const tasks = Array.from(
    groupBy(left, ({ reason }) => reason),
    ([reason, all]) => ({ reason, names: all.map(({ name }) => name) }),
  );
  return tasks.sort((a, b) => a.names.length - b.names.length);
}

const item = (text: string): string => `- ${text.replace(/\s*\n\s*/g, ' ')}\n`;

function taskText({ reason, names }: Task): string {
  if (names.length === 1) return item(`\`${names[0]}\`: ${reason}`);
  return item(`Each of these: ${reason}`) + names.map((name) => `  ${item(`\`${name}\``)}`).join('');
}

/** The text of IMPORT.md. */
export function reportOf(tool: string, left: Todo[], notes: string[]): string {
  const listed = tasksOf(left).map(taskText).join('');
  return `# Imported from ${tool}\n\n${listed && `## To do\n\n${listed}\n`}## What works differently\n\n${notes.map(item).join('')}`;
}
