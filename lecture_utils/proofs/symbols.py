"""The definitions of the symbols in the course's proofs, in the lectures' notation."""

# A symbol has this meaning in every proof, unless that proof's own table redefines it.
COMMON_SYMBOLS = {
    "k": "the step number",
    "T": "the number of steps so far",
    "i": "the index of a coordinate",
    "d": "the number of coordinates",
    "w_1": "the starting point",
    "w_k": "the point before step $k$",
    r"\tilde{w}_{k+1}": "the point after step $k$, before projection onto the domain",
    "u": "the comparator: by default, the best fixed point for the whole run",
    "f": "the objective",
    "f_k": "the loss of round $k$",
    "g_k": "the gradient at step $k$",
    r"g_{\max}": r"the largest $\Vert g_k \Vert$ so far",
    "m_k": r"the direction: before projection, the step is $-\eta_k A_k^{-1} m_k$",
    "A_k": r"the preconditioner, whose norm is $\Vert x \Vert_{A_k} = \sqrt{x^\top A_k x}$",
    r"\eta": "the learning rate",
    r"\eta_k": "the learning rate at step $k$, with any bias correction of momentum",
    r"\beta_1": "the decay rate of the moving average of the gradients",
    r"\beta_2": "the decay rate of the moving average of the squared gradients",
    "R_T": r"the regret, $\sum_{k=1}^T (f_k(w_k) - f_k(u))$",
    "D": "the domain's diameter: the largest distance between two of its points",
    r"D_\infty": "the domain's largest width along one coordinate",
    r"\mathrm{Tr}": "the trace; for a scalar $A_k$, that number",
    r"\lambda_{\min}": "the smallest eigenvalue",
}

_EIGENVALUES = r"where $L$ and $\mu$ are the Hessian's largest and smallest eigenvalues"
DESCENT_SYMBOLS = COMMON_SYMBOLS | {
    "I": "the identity matrix",
    "H": r"the Hessian of $f(w) = w^\top H w / 2$",
    r"\rho": rf"$\max(\vert 1 - \eta L \vert, \vert 1 - \eta \mu \vert)$, {_EIGENVALUES}",
    r"\kappa": r"the condition number, $L / \mu$",
}

ADAGRAD_SYMBOLS = COMMON_SYMBOLS | {
    "a_0": r"the initial preconditioner, $\sqrt{\varepsilon_{\mathrm{root}}} + \varepsilon$",
    r"\tau_k": r"the trace's growth, $\mathrm{Tr} A_k - d a_0$; for a scalar, $A_k - a_0$",
    r"\Delta_k": r"the preconditioner's growth, $A_k - A_{k-1}$, with $\Delta_1 = A_1$",
    r"\bar{w}_T": r"the mean point, $\sum_{k=1}^T w_k / T$",
}

BIAS_CORRECTION_SYMBOLS = COMMON_SYMBOLS | {
    "s": "a step number, from 1 to $k$",
    r"\hat{G}_k": r"the estimate of $g^2$ that the rule uses, without $\varepsilon$",
}

COUNTEREXAMPLE_SYMBOLS = COMMON_SYMBOLS | {
    "k": "the first step of a cycle of three",
    "c": "the large gradient in the cycle $c, -1, -1$",
    "G_k": "the moving average of the squared gradients, $A_k^2$",
    "y": "$G_k / c^2$, just after the large gradient",
    "a": r"$2 (2 - \beta_2)$",
    "b": r"$3 (1 + 2 \beta_2)$",
    r"\mathrm{down}": "the length of step $k$, before projection",
    r"\mathrm{up}_1": "the length of step $k + 1$, before projection",
    r"\mathrm{up}_2": "the length of step $k + 2$, before projection",
    "R_T": r"the regret against $u = -1$, $\sum_{k=1}^T g_k (w_k + 1)$",
}

AMSGRAD_SYMBOLS = COMMON_SYMBOLS | {
    "B": r"the distance term, $D^2 \mathrm{Tr} A_T / (2 \eta_T)$, "
    r"with $D_\infty$ for a diagonal $A_T$",
    "M": r"the step term, $\sum_{k=1}^T \eta_k \Vert m_k \Vert_{A_k^{-1}}^2$",
    r"\eta": r"the initial learning rate: $\eta_k = \eta / \sqrt{k}$",
    r"\gamma": r"$\beta_1^2 / \beta_2$, which must be below 1",
    "g_{1:T,i}": "the vector of coordinate $i$ of every gradient so far",
}

SHAMPOO_SYMBOLS = COMMON_SYMBOLS | {
    "D": "the largest Frobenius norm of $w_k - u$ so far",
    r"D_{\mathrm{spec}}": "the largest spectral norm of $w_k - u$ so far",
    "r": "the largest rank of a gradient so far",
    r"G^{\mathrm{row}}_T": r"$\sum_{s \leq T} g_s g_s^\top$, with each gradient as a matrix",
    r"G^{\mathrm{full}}_k": r"$\sum_{s \leq k} g_s g_s^\top$, with each gradient flattened",
}
