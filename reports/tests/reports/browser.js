// Uses the report as a reader would, and leaves what it saw in the page for browser.rs.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((node) => node.textContent);
  const click = (selector, text = "") => all(selector).find((node) => node.textContent.includes(text)).click();
  const contexts = () => texts(".method td:nth-child(2)");
  const background = () => getComputedStyle(document.body).backgroundColor;
  const seen = { largestFirst: contexts() };

  click("#grouped");
  seen.ungrouped = contexts();

  click("#methods th", "Code bytes");
  click("#methods th", "Code bytes");
  seen.sortedDown = contexts();

  click("#histogram button", "−10…5%");
  seen.inOneBar = contexts();
  click("#histogram button", "−10…5%");

  const search = document.getElementById("search");
  search.value = "<main>B__0";
  search.dispatchEvent(new Event("input"));
  seen.found = contexts();
  seen.name = (click("#full"), texts(".method .name")[0]);

  click(".method");
  seen.changedRow = texts(".diff tr:has(.removed) td:not(.margin)");
  seen.marked = texts(".diff mark");
  seen.images = all("img").length;
  click(".method");
  seen.diffsAfterClosing = all(".diff").length;

  const before = background();
  click("#theme");
  seen.themeChanges = background() !== before;

  const result = document.createElement("script");
  result.id = "seen";
  result.textContent = JSON.stringify(seen).replaceAll("<", "\\u003c");
  document.head.append(result);
}
