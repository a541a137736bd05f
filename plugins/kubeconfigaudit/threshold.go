package kubeconfigaudit

import (
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit"
)

// threshold is the value of --fail-on.
type threshold string

const (
	failOnError    threshold = "error"
	failOnExpiring threshold = "expiring"
	failOnWarning  threshold = "warning"
	failNever      threshold = "never"
)

func (t threshold) isReachedBy(report audit.Report) bool {
	if t == failOnWarning {
		isNotOK := func(c audit.Context) bool { return c.Status != audit.StatusOK }
		return len(report.Findings) > 0 || slices.ContainsFunc(report.Contexts, isNotOK)
	}
	return t != failNever && slices.ContainsFunc(report.Findings, func(f audit.Finding) bool {
		return f.Severity == audit.SeverityError || t == failOnExpiring && f.Code.IsAboutExpiry()
	})
}
