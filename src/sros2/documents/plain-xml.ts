import type { XmlElement } from './xml.js';

const DECLARATION = /^<\?xml(?: \w+=(?:"[\w.-]*"|'[\w.-]*'))+ ?\?>/;
/** Text up to the next tag, and that tag: a closing one, or an opening one with its attributes. */
const STEP = /([^<>]*)<(?:\/([a-z_]+)|([a-z][a-z_]*)((?:[ \n]+[a-z][\w:]*="[^"<>\t\n]*")*))>/y;

/**
 * Reads the XML that tools generate, which has only elements, attributes and text, several times faster than the
 * library does. It gives nothing for any other input, well-formed or not. Line ends must already be LF.
 */
export function parsePlainXml(
  text: string,
  lineAt: (index: number) => number,
  maxDepth: number,
): XmlElement | undefined {
  if (text.includes('&')) return undefined;
  const open: XmlElement[] = [];
  STEP.lastIndex = DECLARATION.exec(text)?.[0].length ?? 0;
  for (let step = STEP.exec(text); step; step = STEP.exec(text)) {
    const before = step[1] as string;
    const name = step[3];
    const parent = open.at(-1);
    if (parent && before) parent.parts.push({ kind: 'text', text: before });
    if (!parent && /[^ \n]/.test(before)) return undefined;
    if (name === undefined) {
      if (open.pop()?.name !== step[2]) return undefined;
      if (open.length === 0) return /[^ \n]/.test(text.slice(STEP.lastIndex)) ? undefined : parent;
      continue;
    }
    const element: XmlElement = {
      name,
      attributes: {},
      line: lineAt(step.index + before.length),
      children: [],
      parts: [],
    };
    for (const [, key = '', value = ''] of step[4] ? step[4].matchAll(/([\w:]+)="([^"]*)"/g) : []) {
      if (key in element.attributes) return undefined;
      element.attributes[key] = value;
    }
    parent?.children.push(element);
    if (open.push(element) >= maxDepth) return undefined;
  }
  return undefined;
}
