// Reads a drawn panel as a person would: what it says, how it looks, and what is cut off.
const CELL = '[role="cell"], [role="gridcell"]';
const SLACK = 1.5; // pixels, for rounding

export const contentOf = (panel) => panel?.querySelector('[data-testid$="panel content"]');

export function read(panel) {
  const content = contentOf(panel);
  const all = (selector, within = content) => [...within.querySelectorAll(selector)];
  const texts = textsIn(content);
  return {
    texts: texts.map((node) => node.data),
    styles: texts.map((node) => getComputedStyle(node.parentElement)).map((each) => [each.color, parseFloat(each.fontSize)]),
    headings: all('[role="columnheader"]').map((each) => each.textContent),
    rows: all('[role="row"]')
      .map((row) => all(CELL, row).map((cell) => cell.textContent))
      .filter((cells) => cells.length),
    links: all("a[href]").map((each) => each.getAttribute("href")),
    clipped: textsIn(panel).filter((node) => isClipped(node, panel)).map((node) => node.data),
  };
}

function textsIn(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const found = [];
  while (walker.nextNode()) found.push(walker.currentNode);
  return found.filter((node) => node.data.trim() && node.parentElement.checkVisibility());
}

// Text that spills out of its cell counts, and so does any that must be scrolled to, but for the
// later rows of a list.
function isClipped(node, panel) {
  const cell = node.parentElement.closest(CELL);
  const isInLaterRow = cell && cell.closest('[role="row"]').previousElementSibling?.querySelector(CELL);
  const range = document.createRange();
  range.selectNodeContents(node);
  const text = range.getBoundingClientRect();
  // A large figure's box is taller than its line, with nothing drawn there.
  const blank = parseFloat(getComputedStyle(node.parentElement).fontSize) / 8;
  for (let around = node.parentElement; panel.contains(around); around = around.parentElement) {
    if (getComputedStyle(around).overflow === "visible" && !around.matches(CELL)) continue;
    const box = around.getBoundingClientRect();
    const across = Math.max(box.left - text.left, text.right - box.right);
    const down = Math.max(box.top - text.top, text.bottom - box.bottom) - blank;
    const scrolls = isInLaterRow && !cell.contains(around);
    if (across > SLACK || (down > SLACK && !scrolls)) return true;
  }
  return false;
}
