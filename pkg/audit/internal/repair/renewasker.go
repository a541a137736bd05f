package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/internal/hint"
	"github.com/kubectl-belay/belay/pkg/audit/internal/csr"
	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
)

const (
	checkStateFolder = "check that Belay's state folder can be written, or set $XDG_STATE_HOME to one that can"
	addFromHost      = " --from-host CONTROL_PLANE"
)

// asker is who sends a context's request.
type asker struct {
	client *csr.Client
	// name and approver are for people to read. approver is empty where the asker may not approve.
	name, approver string
	// ca vouches for the server, and caChanges put it into the file where the file's own does not.
	ca        []byte
	caChanges []mend.Change
}

func refuse(err error, remedy string) error { return &hint.Error{Err: err, Hint: remedy} }

// leaveUnrenewed records a refusal under the context's own finding. One that works has none, and gets a bare one.
func (p *Plan) leaveUnrenewed(verdict *diagnose.Verdict, refusal error) {
	finding := diagnose.Finding{Finding: model.Finding{
		Severity: model.SeverityError, Context: verdict.Result.Name, File: verdict.Result.File,
		Message: "The context stays as it is.",
	}}
	isOwn := func(f diagnose.Finding) bool { return f.IsError() || f.IsAboutCredential() }
	i := slices.IndexFunc(verdict.Findings, isOwn)
	if i >= 0 {
		finding = verdict.Findings[i]
	}
	finding.Hint = hint.Of(refusal)
	bastion, isBastion := errors.AsType[*model.BastionError](refusal)
	if isBastion {
		finding.Hint = bastion.Hint
	}
	finding.Hint = cmp.Or(finding.Hint, "kubectl kubeconfig-audit shows whether the cluster still answers")
	p.leaveContext(verdict, finding, notRenewed, refusal.Error())
}

// checkRenewable looks at the subject before anything is asked of anyone.
func checkRenewable(verdict *diagnose.Verdict) error {
	e := verdict.Evidence
	if e.Target == nil || e.URL == nil {
		return refuse(errors.New("it leads to no server"), verdict.Findings[0].Hint)
	}
	old := diagnose.SavedCertificate(e)
	if old == nil {
		return refuse(errors.New("it has no client certificate that can be read"),
			"a token or a plugin's credential is renewed where it came from; else "+diagnose.IssueByHand(e))
	}
	who := identity.OfCertificate(old)
	switch {
	case who.IsNode():
		return refuse(fmt.Errorf("%s is a node, whose key belongs on its machine", who),
			"its kubelet renews its own certificate; if that has run out, join the node again")
	case who.IsSuperuser() && who.IsInstallersAdmin():
		return refuse(errSuperuser(who), diagnose.ReplaceExpired(e))
	case who.IsSuperuser():
		return refuse(errSuperuser(who), "better, use a group with a ClusterRoleBinding; else "+diagnose.IssueByHand(e))
	case !who.IsKnown():
		return refuse(errors.New("its certificate names no user"), diagnose.IssueByHand(e))
	case e.URL.Scheme != "https":
		return refuse(errors.New("its server is plain HTTP, which no CA vouches for and which sees no certificate"),
			"point the context at the API server's https address")
	}
	cause := verdict.Cause()
	if cause == nil {
		return nil
	}
	// A fault on the way to the server comes after any that the file itself shows.
	last := verdict.Findings[len(verdict.Findings)-1]
	canHelp := (last.IsAboutTrust() || last.IsAboutCredential()) && last.Code != model.ClientCertDropped
	if !canHelp {
		return refuse(fmt.Errorf("the audit finds %s, and a new certificate would not help", last.Code), last.Hint)
	}
	return nil
}

func errSuperuser(who identity.Identity) error {
	const format = "%q is in system:masters, which no rule can limit, and a cluster signs no request for it"
	return fmt.Errorf(format, who.Name)
}

func (r *Renewal) askAsUser(ctx context.Context, verdict *diagnose.Verdict) (asker, error) {
	e := verdict.Evidence
	withAdmin := diagnose.RenewCommand(e) + addFromHost
	if !verdict.Accepted || verdict.Cause() != nil {
		return asker{}, refuse(errors.New("the context cannot log in, so it cannot ask for itself"), withAdmin)
	}
	user := identity.OfCertificate(diagnose.SavedCertificate(e)).Name
	a, err := r.newAsker(ctx, verdict, "the context's own user")
	if errors.Is(err, errMayNotAsk) {
		grant := shellescape.QuoteCommand([]string{
			"kubectl", "create", "clusterrolebinding", "renew-" + nameForObject(user),
			"--clusterrole=system:node-bootstrapper", "--user=" + user,
		})
		const format = "%s  (or an administrator lets you ask: %s)"
		return asker{}, refuse(err, fmt.Sprintf(format, withAdmin, grant))
	}
	a.ca = e.CA
	return a, err
}

var errMayNotAsk = errors.New("may not create and read a CertificateSigningRequest")

func (r *Renewal) newAsker(ctx context.Context, loggedIn *diagnose.Verdict, name string) (asker, error) {
	config, err := r.surveyor.Client(ctx, loggedIn.Evidence)
	if err != nil {
		return asker{}, err
	}
	a := asker{name: name}
	a.client, err = csr.NewClient(config)
	if err != nil {
		return asker{}, err
	}
	allowed, err := a.client.MayAsk(ctx)
	if err != nil {
		return asker{}, fmt.Errorf("the cluster does not say what %s may do: %w", name, err)
	}
	if !allowed {
		return asker{}, fmt.Errorf("%s %w", name, errMayNotAsk)
	}
	allowed, err = a.client.MayApprove(ctx)
	if allowed {
		a.approver = name
	}
	return a, err
}

// askAsAdmin sends the admin credential only to a server that the admin kubeconfig's own CA vouches for.
func (r *Renewal) askAsAdmin(ctx context.Context, verdict *diagnose.Verdict) (asker, error) {
	e := verdict.Evidence
	offers, err := Trust{Fresh: r.policy.Admin, Remote: true}.offers(ctx, r.surveyor, e.Target)
	if err != nil {
		return asker{}, refuse(err, "name a control plane of this cluster")
	}
	admin := offers[0]
	admin.serverName = nameForAdmin(admin, e.URL.Hostname())
	loggedIn, err := auditWith(ctx, r.surveyor, e, admin)
	if err != nil {
		return asker{}, err
	}
	fault := loggedIn.Cause()
	if fault != nil {
		const format = "the control plane's credential fails at this address, with %s: %s"
		remedy := hintAboutSource(Trust{Remote: true}, *fault, loggedIn)
		if fault.Code == model.NameMismatch && admin.serverName != "" {
			remedy = "check the context's address; if it is right, " + diagnose.IssueByHand(e)
		}
		return asker{}, refuse(fmt.Errorf(format, fault.Code, fault.Message), remedy)
	}
	a, err := r.newAsker(ctx, loggedIn, "the control plane's administrator")
	if err != nil {
		return asker{}, refuse(err, diagnose.IssueByHand(e))
	}
	a.ca = e.Content(e.Target.Cluster.CertificateAuthorityData, e.Target.Cluster.CertificateAuthority)
	keeps, err := r.keepsCA(ctx, verdict, a.ca)
	if !keeps {
		a.ca = admin.ca
		a.caChanges = admin.caChanges(e)
	}
	return a, err
}

// nameForAdmin gives the name that the server must have, where the file may not choose it, or "". The
// system's roots vouch for anyone's own name. The cluster's CA also signs for kubelets, which could keep a token.
func nameForAdmin(admin offer, host string) string {
	switch {
	case len(admin.ca) == 0:
		return host
	case admin.token != "":
		return "kubernetes"
	}
	return ""
}

// keepsCA asks the server by itself, since a fault of the credential may have ended the audit before that.
func (r *Renewal) keepsCA(ctx context.Context, verdict *diagnose.Verdict, own []byte) (bool, error) {
	if slices.ContainsFunc(verdict.Findings, diagnose.Finding.IsAboutTrust) {
		return false, nil
	}
	alone, err := auditWith(ctx, r.surveyor, verdict.Evidence, offer{ca: own})
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(alone.Findings, diagnose.Finding.IsAboutTrust), nil
}

// nameForObject drops what the name of a Kubernetes object cannot hold.
func nameForObject(user string) string {
	return string(slices.DeleteFunc([]rune(user), func(char rune) bool { return char == '/' || char == '%' }))
}
