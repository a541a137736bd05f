package bastion

import (
	"cmp"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// planServed selects another context where the current one has no bastion, or cannot be served.
func (p *plugin) planServed(router *route.Router, options tunnel.Options, wants wants) (*plan, error) {
	target, err := p.kube.SelectForClient()
	if err != nil {
		return nil, err
	}
	options.Target = target
	options.Flatten = true
	options.Lasting = true
	options.Lazy = true
	plan := &plan{Options: options, router: router}
	way, fault := router.Resolve(target)
	if fault == nil {
		plan.way = way
		fault = plan.checkServable()
	}
	if err := p.findOthers(plan, wants); err != nil {
		return nil, err
	}

	isDirect := len(plan.way.Via) == 0
	switch {
	case fault != nil && p.othersWillDo(plan):
		p.warnOfLeftOut(target, fault)
		plan.selectFirstOther()
	case fault != nil:
		return nil, fault
	case isDirect && p.othersWillDo(plan):
		plan.selectFirstOther()
		plan.way = plan.way.AsSelected()
	case isDirect && len(plan.Forwards) == 0, plan.lacksBastion():
		return nil, noBastion(target)
	}
	return plan, nil
}

// checkServable finds no fault in a context that has no bastion, which is not served anyway.
func (p *plan) checkServable() error {
	if len(p.way.Via) == 0 {
		return nil
	}
	_, modeErr := modeOf(p.Target, p.Mode)
	return cmp.Or(checkTunnellable(p.Target, p.way, true), modeErr, tunnel.CheckFlatten(p.Target))
}

func (p *plan) selectFirstOther() {
	p.Target = p.others[0].Target
	p.way = p.others[0].way
	p.others = p.others[1:]
}

func (p *plugin) warnOfLeftOut(target *kubeconfig.Target, fault error) {
	p.Err.Warning("context %s is left out: %s", target.Name, fault)
}
