import { realpathSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { unescape as unescapeUrl } from 'node:querystring';
import { readBounded, unreadable } from './documents/files.js';
import { DocumentError, parseXml, type XmlElement } from './documents/xml.js';

/** An element with its includes resolved. `size` counts it and all that it holds. */
export interface Element extends XmlElement {
  file: string;
  children: Element[];
  size: number;
}

const NAMESPACE = /^http:\/\/www\.w3\.org\/200[13]\/XInclude$/;
const STEP = /\/(\*|[\w.-]+)(?:\[\s*(?:(\d+)|@(\w+)\s*=\s*(?:'([^']*)'|"([^"]*)"))\s*\])?/gy;
const MAX_INCLUDE_DEPTH = 16;
const MAX_ELEMENTS = 1_000_000;
const MAX_TOTAL_BYTES = 16 << 20;

export function faultAt({ file, line }: { file: string; line: number }, problem: string): DocumentError {
  return new DocumentError(file, line, problem);
}

function realPath(file: string): string {
  try {
    return realpathSync.native(file);
  } catch (error) {
    throw unreadable(file, error);
  }
}

/** Reads a document and the files that it includes, which must lie in its own folder or below. */
export function readWithIncludes(path: string): Element {
  const top = realPath(path);
  const tree = dirname(top);
  const inside = (file: string) => relative(tree, file).split(sep)[0] !== '..';
  const loaded = new Map<string, Element>();
  const open: string[] = [];
  let bytes = 0;
  let work = 0;

  function spend(elements: number, at: Element): void {
    work += elements;
    if (work > MAX_ELEMENTS) throw faultAt(at, 'the includes expand to more than a million elements; split the policy');
  }

  /** A file's path in the terms that the user gave, where those lead to the same folder. */
  function shownAs(real: string): string {
    if (real === top) return path;
    return tree === resolve(dirname(path)) ? join(dirname(path), relative(tree, real)) : real;
  }

  function load(real: string): Element {
    const file = shownAs(real);
    const content = readBounded(file);
    bytes += content.length;
    if (bytes > MAX_TOTAL_BYTES) throw new DocumentError(path, null, 'with its includes it is larger than 16 MB');
    open.push(real);
    const root = parseXml(new TextDecoder().decode(content), file);
    const [element, second] = expand(root, file, {});
    if (!element || second) throw new DocumentError(file, root.line, 'it must have exactly one root element');
    open.pop();
    loaded.set(real, element);
    return element;
  }

  /** `scope` holds the attributes of the ancestors, among them the namespace prefixes. */
  function expand(source: XmlElement, file: string, outer: Record<string, string>): Element[] {
    const scope: Record<string, string> = Object.assign(Object.create(outer), source.attributes);
    const element: Element = { ...source, file, children: [], size: 1 };
    const [local, prefix] = source.name.split(':').reverse();
    if (local === 'include' && NAMESPACE.test(scope[prefix ? `xmlns:${prefix}` : 'xmlns'] ?? '')) {
      if (source.children.length > 0 || scope['xml:base'] || (source.attributes.parse ?? 'xml') !== 'xml') {
        throw faultAt(element, 'an include with a fallback, xml:base or parse="text" is not supported; remove that');
      }
      return select(include(element), element, spend);
    }
    element.children = source.children.flatMap((child) => expand(child, file, scope));
    for (const child of element.children) element.size += child.size;
    return [element];
  }

  function include(at: Element): Element {
    const { href } = at.attributes;
    if (!href || /^[a-z][a-z\d+.-]*:/i.test(href)) throw faultAt(at, 'href must be the path of a file, not a URL');
    const leaves = () => faultAt(at, `${href} lies outside the policy's folder; move it into ${tree}`);
    const named = resolve(dirname(open.at(-1) as string), unescapeUrl(href));
    if (!inside(named)) throw leaves();
    let real: string;
    try {
      real = realPath(named);
    } catch (error) {
      throw faultAt(at, `cannot include ${href}: ${(error as DocumentError).problem}`);
    }
    if (!inside(real)) throw leaves();
    if (open.includes(real)) throw faultAt(at, `${href} includes itself; remove this include`);
    if (open.length > MAX_INCLUDE_DEPTH) throw faultAt(at, `includes are nested more than ${MAX_INCLUDE_DEPTH} deep`);
    return loaded.get(real) ?? load(real);
  }

  return load(top);
}

/** Follows the include's XPointer, a path of names or `*`, each with an optional `[2]` or `[@node='talker']`. */
function select(root: Element, at: Element, spend: (elements: number, at: Element) => void): Element[] {
  const { xpointer = 'xpointer(/*)' } = at.attributes;
  const path = /^xpointer\((.+)\)$/s.exec(xpointer.trim())?.[1]?.trim() ?? '';
  const steps = [...path.matchAll(STEP)];
  if (!path || steps.map(([step]) => step).join('') !== path) {
    throw faultAt(at, `this XPointer is not supported; write a path such as xpointer(/profiles/profile[@node='a']/*)`);
  }
  let found = [{ ...root, children: [root] }];
  for (const [, name, position, attribute, single, double] of steps) {
    found = found.flatMap(({ children }) => {
      spend(children.length, at);
      const named = children.filter((child) => name === '*' || child.name === name);
      if (position) return named[Number(position) - 1] ?? [];
      return attribute ? named.filter(({ attributes }) => attributes[attribute] === (single ?? double)) : named;
    });
  }
  if (found.length === 0) throw faultAt(at, `${xpointer} selects nothing in ${at.attributes.href}`);
  for (const { size } of found) spend(size - 1, at);
  return found;
}
