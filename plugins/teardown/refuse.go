package teardown

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

func (p *plugin) refuse(plan *teardown.Plan, j job) error {
	return errors.Join(p.printJSON(resultRefused, plan, teardown.Summary{}), p.explainBlockers(plan, j))
}

// explainBlockers gives a single blocker the form of any other error, and several a table.
func (p *plugin) explainBlockers(plan *teardown.Plan, j job) error {
	if len(plan.Blockers) == 1 {
		only := plan.Blockers[0]
		if strings.HasPrefix(only.Hint, "--") {
			only.Hint = "run again with " + only.Hint
		}
		return cli.Hint(fmt.Errorf("%w; nothing was changed", plan.Blocked()), "%s", only.Hint)
	}
	done := "torn down"
	switch {
	case j.scope == scopeBackup:
		done = "backed up"
	case j.scope == scopeRestore:
		done = "restored to"
	case !j.goal.Removes():
		done = "drained"
	}
	p.Err.Printf("%s %s cannot be %s yet; nothing was changed\n", p.Err.Bad("error:"), subject(plan), done)
	p.Err.Table(indent, blockerRows(plan.Blockers))
	return statusRefused
}

// blockerRows puts each hint beside its blocker if they all fit, and else beneath it.
func blockerRows(blockers []teardown.Blocker) [][]string {
	const room = 56 // of 80 columns, beside the code
	var beside, beneath [][]string
	longestMessage, longestHint := 0, 0
	for _, b := range blockers {
		longestMessage = max(longestMessage, len(b.Message))
		longestHint = max(longestHint, len(b.Hint))
		beside = append(beside, []string{string(b.Code), b.Message, b.Hint})
		beneath = append(beneath, []string{string(b.Code), b.Message}, []string{"", "hint: " + b.Hint})
	}
	if longestMessage+longestHint > room {
		return beneath
	}
	return beside
}
