package kubeconfigaudit

import (
	"errors"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit"
)

// threshold is the value of --fail-on.
type threshold string

const (
	failOnError   threshold = "error"
	failOnWarning threshold = "warning"
	failNever     threshold = "never"
)

func (t *threshold) String() string { return string(*t) }
func (t *threshold) Type() string   { return "level" }

func (t *threshold) Set(value string) error {
	if *t = threshold(value); !slices.Contains([]threshold{failOnError, failOnWarning, failNever}, *t) {
		return errors.New("use error, warning or never")
	}
	return nil
}

func (t *threshold) isReachedBy(report audit.Report) bool {
	if *t == failOnWarning {
		return len(report.Findings) > 0 || slices.ContainsFunc(report.Contexts, func(c audit.Context) bool { return c.Status != audit.StatusOK })
	}
	return *t == failOnError && slices.ContainsFunc(report.Findings, func(f audit.Finding) bool { return f.Severity == audit.SeverityError })
}
