import type * as ast from '../syntax/ast.ts';
import { arrayOf, rangeOf, structOf, type Field, type Type } from '../types.ts';

/** The type that a declaration names, limits included. */
export function declaredType(syntax: ast.TypeName): Type {
  switch (syntax.kind) {
    case 'scalar':
      return (syntax.limits ? { kind: syntax.name, limits: syntax.limits } : { kind: syntax.name }) as Type;
    case 'array':
      return arrayOf(declaredType(syntax.element));
    case 'range':
      return rangeOf(declaredType(syntax.element));
    case 'struct':
      return structOf(declaredFields(syntax.fields));
  }
}

export function declaredFields(fields: ast.FieldDeclaration[]): Field[] {
  return fields.map(({ name, type }) => ({ name: name?.name, type: declaredType(type) }));
}
