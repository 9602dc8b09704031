import type { Statement } from '../../../lib/sql/analysis/statement-tree.ts';
import { nodesOf, walk } from '../../../lib/sql/analysis/walk.ts';
import type * as ast from '../../../lib/sql/syntax/ast.ts';
import { contains, STRING } from '../../../lib/sql/types.ts';
import type { Known } from './oracle.ts';

/** What ZetaSQL must be told to judge a statement. Undefined if something in it is not known, or cannot be told. */
export function knownIn(statement: Statement): Known | undefined {
  const known: Required<Known> = { tables: new Map(), functions: new Map(), parameters: new Map() };
  let isComplete = !('target' in statement && statement.target.table.isView);
  for (const root of [...nodesOf(statement), ...('target' in statement ? [statement.target] : [])]) {
    walk(root, (node) => {
      if (node.kind === 'table') {
        const { table, path } = node;
        const suffix = path.at(-1)!.endsWith('*') ? [{ name: '_TABLE_SUFFIX', type: STRING }] : [];
        const pseudocolumns = [...(table.pseudocolumns ?? []), ...suffix];
        known.tables.set((node.span as ast.Path).identifiers.join('/'), { ...table, pseudocolumns });
        isComplete &&= !table.isOpen && !table.columns.some(({ type }) => contains(type, 'UNKNOWN'));
      } else if (node.kind === 'routine call') {
        const definition = node.routine?.definition;
        const parameters = node.args.map(({ type }) => type);
        known.functions.set((node.span as ast.Call).path.identifiers.join('/'), { parameters, returns: node.type });
        isComplete &&= definition?.kind === 'create function' && !definition.aggregate;
        isComplete &&= definition!.parameters.every(({ type }) => type) && !contains(node.type, 'UNKNOWN');
      } else if (node.kind === 'parameter') {
        known.parameters.set(node.name, node.type);
        isComplete &&= node.type.kind !== 'UNKNOWN';
      } else if (node.kind === 'table function' || node.kind === 'variable') isComplete = false;
    });
  }
  return isComplete ? known : undefined;
}
