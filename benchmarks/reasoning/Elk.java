import com.sun.management.OperatingSystemMXBean;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.util.HashSet;
import java.util.Scanner;
import java.util.Set;
import org.semanticweb.elk.owlapi.ElkReasoner;
import org.semanticweb.elk.owlapi.ElkReasonerFactory;
import org.semanticweb.owlapi.apibinding.OWLManager;
import org.semanticweb.owlapi.model.*;
import org.semanticweb.owlapi.reasoner.InferenceType;

/**
 * Holds a static ontology in incremental ELK. For each snapshot file named on standard input, it swaps in
 * the assertions that differ, and prints the milliseconds that realisation took and then every type.
 */
public class Elk {
    public static void main(String[] arguments) throws Exception {
        OWLOntology ontology = load(arguments[0]);
        ElkReasoner elk = new ElkReasonerFactory().createReasoner(ontology);
        elk.getInternalReasoner().setAllowIncrementalMode(true);
        elk.precomputeInferences(InferenceType.CLASS_ASSERTIONS);
        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        Set<OWLAxiom> previous = Set.of();
        for (Scanner files = new Scanner(System.in); files.hasNextLine(); ) {
            Set<OWLAxiom> current = new HashSet<>(load(files.nextLine()).logicalAxioms().toList());
            ontology.remove(previous.stream().filter(axiom -> !current.contains(axiom)).toList());
            ontology.add(current);
            previous = current;

            long wall = System.nanoTime(), cpu = system.getProcessCpuTime();
            elk.flush();
            elk.precomputeInferences(InferenceType.CLASS_ASSERTIONS);
            long spent = Math.min(System.nanoTime() - wall, system.getProcessCpuTime() - cpu);

            if (!elk.getInternalReasoner().isIncrementalMode()) throw new IllegalStateException("not incremental");
            StringBuilder line = new StringBuilder().append(spent / 1e6);
            ontology.individualsInSignature().forEach(x -> elk.types(x, false)
                    .filter(cls -> !cls.isOWLThing())
                    .forEach(cls -> line.append("\t" + x.getIRI() + " " + cls.getIRI())));
            System.out.println(line);
        }
        elk.dispose();
    }

    static OWLOntology load(String file) throws OWLOntologyCreationException {
        return OWLManager.createOWLOntologyManager().loadOntologyFromOntologyDocument(new File(file));
    }
}
