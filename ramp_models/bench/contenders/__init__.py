"""The suites' methods. They run in the workers, so they import no more than they use."""
