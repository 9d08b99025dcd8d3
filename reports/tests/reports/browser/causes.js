// Goes from a link to a method, and from the groups to their methods and through their diffs.
{
  const status = () => document.getElementById("status").textContent;
  const opened = () => texts('.method[aria-expanded="true"] td:nth-child(2)');
  const seen = { linked: opened(), margins: texts(".diff tr:has(.added) .margin"), shortName: texts(".method .name")[0] };

  click('[role="tabpanel"]:not([hidden]) tr', "Instruction choice");
  seen.ofCause = status();
  press("j");
  press("j");
  press("j");
  press("k");
  seen.stepped = opened();
  press("n");
  press("n");
  seen.steppedByChanges = opened();
  press("f");
  seen.fullName = texts('.method[aria-expanded="true"] .name');

  click('[role="tab"]', "First pass");
  click('[role="tabpanel"]:not([hidden]) tr', "backend");
  seen.ofPass = status();
  press("r");
  seen.withoutRenames = status();
  press("r");

  click('[role="tab"]', "Types");
  click('[role="tabpanel"]:not([hidden]) tr', "App.Type7");
  seen.ofType = status();
  click('[role="tab"]', "Assemblies");
  click('[role="tabpanel"]:not([hidden]) a[href$="instrumented"]');
  seen.instrumented = status();
  leave(seen);
}
