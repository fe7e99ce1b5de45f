"""`streamapp check`"""

from pathlib import Path
from typing import Annotated

import typer

from streamapp.cli.options import AllowModule, Domain, load_domain
from streamapp.cli.progress import progress_bar
from streamapp.errors import StreamappError


def check(
    domain: Domain,
    data: Annotated[Path | None, typer.Option(exists=True, help="Also try the pack on these files.")] = None,
    allow_module: AllowModule = None,
) -> None:
    """Find mistakes in a pack and its ontology before a run."""
    from streamapp.authoring.checks import Finding, check_pack
    from streamapp.authoring.trial import try_files
    from streamapp.domains import load_pack
    from streamapp.learning import check_learning
    from streamapp.reasoning import Reasoner, load_ontology

    pack = load_pack(domain)
    reasoner = Reasoner(load_ontology(pack.ontology_paths))
    findings = check_pack(pack, reasoner)
    if not any(finding.serious for finding in findings):
        try:
            loaded = load_domain(domain, False, allow_module)
            check_learning(loaded)
            if data:
                with progress_bar("Check") as progress:
                    trial = try_files(pack, loaded.bounds, data, progress)
                findings += trial.findings()
                if trial.windows:
                    print(trial.summary())
        except StreamappError as error:
            findings += map(Finding, str(error).splitlines())
    for finding in findings:
        print(f"{'error' if finding.serious else 'note'}: {finding.text}")
    if count := sum(finding.serious for finding in findings):
        raise StreamappError(f"{count} mistake{'s' * (count > 1)} to mend")
    print("No mistakes found." + ("" if data else " Add --data to try the columns too."))
