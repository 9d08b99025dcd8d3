// Searches, sorts and opens a diff.
{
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
  click("#full");
  seen.name = texts(".method .name")[0];

  click(".method");
  seen.changedRow = texts(".diff tr:has(.removed) td:not(.margin)");
  seen.marked = texts(".diff mark");
  seen.images = all("img").length;
  click(".method");
  seen.diffsAfterClosing = all(".diff").length;

  const before = background();
  click("#theme");
  seen.themeChanges = background() !== before;

  leave(seen);
}
