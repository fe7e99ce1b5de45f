import java.io.File;
import java.util.List;
import org.semanticweb.HermiT.Configuration;
import org.semanticweb.HermiT.Reasoner;
import org.semanticweb.owlapi.apibinding.OWLManager;
import org.semanticweb.owlapi.model.*;
import org.semanticweb.owlapi.model.parameters.ChangeApplied;

/**
 * Prints HermiT's answer for each ontology file. Every possible fact is put to the tableau by itself, as
 * "is its negation unsatisfiable?", so that none of HermiT's retrieval short cuts is trusted.
 */
public class Hermit {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            OWLOntology ontology =
                    OWLManager.createOWLOntologyManager().loadOntologyFromOntologyDocument(new File(file));
            try {
                System.out.println(file + "\t" + answer(ontology));
            } catch (RuntimeException error) {
                System.out.println(file + "\tfailed\t" + error.getClass().getSimpleName());
            }
        }
    }

    static String answer(OWLOntology ontology) {
        if (!consistent(ontology)) return "inconsistent";
        OWLDataFactory owl = ontology.getOWLOntologyManager().getOWLDataFactory();
        List<OWLNamedIndividual> individuals = ontology.individualsInSignature().toList();
        StringBuilder found = new StringBuilder("consistent");
        for (OWLNamedIndividual x : individuals) {
            for (OWLClass cls : ontology.classesInSignature().filter(c -> !c.isBuiltIn()).toList()) {
                if (entails(ontology, x, cls)) found.append("\t" + x.getIRI() + " " + cls.getIRI());
            }
            for (OWLObjectProperty role : ontology.objectPropertiesInSignature().filter(r -> !r.isBuiltIn()).toList()) {
                for (OWLNamedIndividual y : individuals) {
                    if (entails(ontology, x, owl.getOWLObjectHasValue(role, y))) {
                        found.append("\t" + x.getIRI() + " " + role.getIRI() + " " + y.getIRI());
                    }
                }
            }
        }
        return found.toString();
    }

    /** Takes a new reasoner, as HermiT expands property chains only in the axioms that it was built with. */
    static boolean entails(OWLOntology ontology, OWLIndividual x, OWLClassExpression cls) {
        OWLAxiom denial = OWLManager.getOWLDataFactory().getOWLClassAssertionAxiom(cls.getObjectComplementOf(), x);
        boolean added = ontology.add(denial) == ChangeApplied.SUCCESSFULLY;
        boolean entailed = !consistent(ontology);
        if (added) ontology.remove(denial);
        return entailed;
    }

    static boolean consistent(OWLOntology ontology) {
        Configuration configuration = new Configuration();
        configuration.individualTaskTimeout = 3000;
        Reasoner hermit = new Reasoner(configuration, ontology);
        try {
            return hermit.isConsistent();
        } finally {
            hermit.dispose();
        }
    }
}
