package kubeconfigaudit

import (
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

const indent = "    "

type document struct {
	SchemaVersion int `json:"schemaVersion"`
	audit.Report
}

func (p *plugin) print(reports []audit.Report) error {
	all := audit.Report{Contexts: []audit.Context{}, Findings: []audit.Finding{}}
	for _, report := range reports {
		all.Contexts = append(all.Contexts, report.Contexts...)
		all.Findings = append(all.Findings, report.Findings...)
	}
	if p.output == cli.JSON {
		return p.Out.JSON(document{console.SchemaVersion, all})
	}
	for _, report := range reports {
		p.printReport(report, len(reports) > 1)
	}
	if len(all.Contexts) > 1 {
		p.printTotals(all.Contexts)
	}
	return nil
}

func (p *plugin) printReport(report audit.Report, nameFile bool) {
	byContext := map[string][]audit.Finding{}
	for _, finding := range report.Findings {
		byContext[finding.Context] = append(byContext[finding.Context], finding)
	}
	for _, finding := range byContext[""] {
		p.printAboutFile(finding)
	}
	for _, context := range report.Contexts {
		if context.Name == "" {
			continue
		}
		// A context of a stale installer's folder may have an error, but no finding of its own.
		if len(byContext[context.Name]) == 0 && context.Status != audit.StatusError {
			p.printHealthy(context, nameFile)
		}
		for _, finding := range byContext[context.Name] {
			p.printAboutContext(context, finding)
		}
	}
}

// printLeft is for what a repair leaves: one finding for each context, in order, whose names repeat across a folder.
func (p *plugin) printLeft(left audit.Report) {
	contexts := left.Contexts
	for _, finding := range left.Findings {
		if finding.Context == "" {
			p.printAboutFile(finding)
			continue
		}
		p.printAboutContext(contexts[0], finding)
		contexts = contexts[1:]
	}
}

func (p *plugin) printAboutFile(finding audit.Finding) {
	p.Out.Printf("%s %s  %s\n", p.mark(finding), p.Out.Strong(place(finding)), finding.Code)
	p.printDetails(finding)
}

func (p *plugin) printAboutContext(context audit.Context, finding audit.Finding) {
	parts := []string{string(finding.Code), context.Server, "(" + place(finding) + ")"}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" || part == "()" })
	p.Out.Printf("%s %s  %s\n", p.mark(finding), p.Out.Strong(context.Name), strings.Join(parts, "  "))
	p.printDetails(finding)
}

func (p *plugin) printHealthy(context audit.Context, nameFile bool) {
	mark, line := p.Out.Good("✓"), context.Server
	if context.Status == audit.StatusUnverified {
		mark, line = p.Out.Warn("?"), "unverified  "+line
	}
	if context.User != "" {
		line += "  as " + context.User
	}
	if !context.Until.IsZero() {
		line += "  " + describeEnd(context)
	}
	if nameFile {
		line += "  (" + console.ShortPath(context.File) + ")"
	}
	p.Out.Printf("%s %s  %s\n", mark, p.Out.Strong(context.Name), line)
}

var partNames = map[audit.Part]string{
	audit.PartClientCertificate: "client certificate",
	audit.PartToken:             "token",
	audit.PartServerCertificate: "server certificate",
	audit.PartCA:                "CA",
}

func describeEnd(context audit.Context) string {
	end := context.Until.Format(time.DateOnly)
	if time.Until(context.Until) < 48*time.Hour {
		end += context.Until.Format(" 15:04 MST")
	}
	part := partNames[context.LimitedBy]
	if context.UndatedToken {
		part += "; the token has no date"
	}
	return "until " + end + " (" + part + ")"
}

func (p *plugin) printDetails(finding audit.Finding) {
	p.printEvidence(finding)
	p.Out.Printf(indent+"%s %s\n", p.Out.Strong("hint:"), finding.Hint)
}

func (p *plugin) printEvidence(finding audit.Finding) {
	p.Out.Paragraph(indent, finding.Message)
	rows := make([][]string, len(finding.Evidence))
	for i, evidence := range finding.Evidence {
		rows[i] = []string{evidence.Label, evidence.Value}
	}
	p.Out.Table(indent, rows)
}

func (p *plugin) printTotals(contexts []audit.Context) {
	counts := map[audit.Status]int{}
	for _, context := range contexts {
		counts[context.Status]++
	}
	p.Out.Printf("\n%s: %s ok", console.Count(len(contexts), "context"), counts[audit.StatusOK])
	for _, tally := range []struct {
		status audit.Status
		words  string
	}{
		{audit.StatusWarning, "with a warning"},
		{audit.StatusUnverified, "unverified"},
		{audit.StatusError, "with an error"},
	} {
		if counts[tally.status] > 0 {
			p.Out.Printf(", %s %s", counts[tally.status], tally.words)
		}
	}
	p.Out.Printf("\n")
}

func (p *plugin) mark(finding audit.Finding) console.Styled {
	switch {
	case finding.Severity == audit.SeverityError:
		return p.Out.Bad("✗")
	case finding.Code == audit.PluginNotRun:
		return p.Out.Warn("?")
	}
	return p.Out.Warn("!")
}

func place(finding audit.Finding) string {
	return kubeconfig.Position{File: console.ShortPath(finding.File), Line: finding.Line}.String()
}
