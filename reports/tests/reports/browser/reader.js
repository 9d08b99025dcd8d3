// What the scripts that use a report as a reader would have in common. What they see is left in the page for browser.rs.
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const click = (selector, text = "") => all(selector).find((node) => node.textContent.includes(text)).click();
const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const contexts = () => texts(".method td:nth-child(2)");

function leave(seen) {
  const result = document.createElement("script");
  result.id = "seen";
  result.textContent = JSON.stringify(seen).replaceAll("<", "\\u003c");
  document.head.append(result);
}
