import MarkdownIt, { type Token } from "markdown-it";
import { type ComponentChildren, h, type JSX } from "preact";
import { useMemo } from "preact/hooks";

/** A longer text is shown plain, because a stream has it parsed again for each piece. */
const LONGEST = 128 * 1024;
const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });

/** The parser's tokens become elements, so no HTML is ever parsed. An image becomes a link to it. */
export function Markdown({ text }: { text: string }): JSX.Element {
  const nodes = useMemo(
    () => (text.length > LONGEST ? <p>{text}</p> : nodesOf(parser.parse(text, {}).values())),
    [text],
  );
  return <div class="answer markdown">{nodes}</div>;
}

/** A link that an agent gave. Only one to the web or to a mail address can be followed. */
export function Link({ href, children }: { href: string; children: ComponentChildren }): JSX.Element {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return <span>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

/** Takes tokens up to the one that closes the open element. */
function nodesOf(tokens: Iterator<Token>): ComponentChildren[] {
  const nodes: ComponentChildren[] = [];
  for (let next = tokens.next(); !next.done && next.value.nesting >= 0; next = tokens.next()) {
    nodes.push(next.value.nesting > 0 ? elementOf(next.value, nodesOf(tokens)) : leafOf(next.value));
  }
  return nodes;
}

function elementOf(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  if (token.tag === "a") return <Link href={String(token.attrGet("href"))}>{children}</Link>;
  return h(token.tag, Object.fromEntries(token.attrs ?? []), children);
}

function leafOf(token: Token): ComponentChildren {
  const { type, content, children } = token;
  if (type === "inline") return nodesOf((children ?? []).values());
  if (type === "image") return <Link href={String(token.attrGet("src"))}>[image: {content || "no description"}]</Link>;
  if (type === "code_inline") return <code>{content}</code>;
  if (type === "fence" || type === "code_block")
    return (
      <pre>
        <code>{content}</code>
      </pre>
    );
  if (type === "softbreak" || type === "hardbreak") return <br />;
  return type === "hr" ? <hr /> : content;
}
