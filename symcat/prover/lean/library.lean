/-
What the exported files share. An export copies the paragraphs that it needs, so each paragraph
declares one thing, after everything that it uses.
-/

set_option autoImplicit false
set_option linter.unusedVariables false
set_option linter.unusedSectionVars false
set_option maxRecDepth 8000
set_option maxHeartbeats 4000000
open Std Lean.Grind
variable {K : Type} [Field K] [IsCharP K 0] [DecidableEq K]

def sumBelow (f : Int → K) : Nat → K
  | 0 => 0
  | n + 1 => sumBelow f n + f n

/-- `∑ k < n, f k` is `f 0 + ⋯ + f (n - 1)`, and 0 unless `n` is positive. -/
def sum (n : Int) (f : Int → K) : K := sumBelow f n.toNat
macro "∑ " k:ident " < " n:term ", " f:term:67 : term => `(sum $n fun ($k : Int) => $f)

attribute [local instance] Ring.intCast in
/-- An integer as an element of the field. -/
def count (n : Int) : K := n

def prodBelow (f : Int → K) : Nat → K
  | 0 => 1
  | n + 1 => prodBelow f n * f n

/-- `∏ k < n, f k` is `f 0 * ⋯ * f (n - 1)`, and 1 unless `n` is positive. -/
def prod (n : Int) (f : Int → K) : K := prodBelow f n.toNat
macro "∏ " k:ident " < " n:term ", " f:term:67 : term => `(prod $n fun ($k : Int) => $f)

def pickBelow (x : K) : Nat → Int
  | 0 => 0
  | n + 1 => if count n = x then n else pickBelow x n

/-- A value as an index: the `k` with `0 ≤ k < n` and `count k = x`, or 0 if there is none. -/
def pick (n : Int) (x : K) : Int := pickBelow x n.toNat

/-- A matrix without one row and one column. -/
def minor (A : Int → Int → K) (row column i j : Int) : K :=
  A (if i < row then i else i + 1) (if j < column then j else j + 1)

def detBelow (A : Int → Int → K) : Nat → K
  | 0 => 1
  | n + 1 => sum (n + 1) fun j => (-1) ^ j.toNat * A 0 j * detBelow (minor A 0 j) n

/-- The determinant of `n` rows and columns, by Laplace's expansion. -/
def det (n : Int) (A : Int → Int → K) : K := detBelow A n.toNat

/-- An entry of the inverse, by Cramer's rule. -/
def inverse (n i j : Int) (A : Int → Int → K) : K :=
  (-1) ^ (i + j).toNat * det (n - 1) (minor A j i) * (det n A)⁻¹

/-- The entry of a fixed list of integers. No equation reads beyond its ends. -/
def lookup (entries : List Int) (k : Int) : Int := entries.getD k.toNat (entries.headD 0)

instance decideRange (n : Int) (P : Int → Prop) [DecidablePred P] :
    Decidable (∀ i, 0 ≤ i ∧ i < n → P i) :=
  decidable_of_iff (∀ k : Nat, k < n.toNat → P k)
    ⟨fun h i hi => (by omega : (i.toNat : Int) = i) ▸ h i.toNat (by omega),
     fun h k hk => h k (by omega)⟩

theorem lookup_bounds (entries : List Int) (low high k : Int)
    (h : ∀ x ∈ entries.headD 0 :: entries, low ≤ x ∧ x ≤ high) :
    low ≤ lookup entries k ∧ lookup entries k ≤ high := by
  apply h
  unfold lookup
  cases found : entries[k.toNat]? with
  | none => simp [found]
  | some x => simp [found, List.mem_of_getElem? found]

theorem pick_bounds (n : Int) (x : K) (h : 0 < n) : 0 ≤ pick n x ∧ pick n x < n := by
  have (m : Nat) : 0 ≤ pickBelow x m ∧ (pickBelow x m = 0 ∨ pickBelow x m < m) := by
    induction m <;> grind [pickBelow]
  grind [pick]

theorem pick_count {n : Int} {x : K} (k : Int) (hx : x = count k) (h : 0 ≤ k ∧ k < n) :
    pick n x = k := by
  have same (a : Int) : (count a : K) = count k → a = k := fun e => by
    simpa using (IsCharP.intCast_ext_iff (α := K) 0 (x := a) (y := k)).mp e
  have (m : Nat) : k < m → pickBelow x m = k := by induction m <;> grind [pickBelow]
  exact this _ (by omega)

theorem pick_whole {n : Int} {x y : K} (hx : x = count (pick n y)) (h : 0 < n) :
    x = count (pick n x) := by rw [pick_count _ hx (pick_bounds n y h), hx]

theorem either {p : Prop} (c : Prop) (yes : c → p) (no : ¬c → p) : p :=
  Classical.byCases yes no

theorem both_zero {c d : Prop} [Decidable c] [Decidable d] {x y a b : K}
    (hx : x = if c then a else 0) (hy : y = if d then b else 0) (h : ¬c ∧ ¬d) : x = y := by
  rw [hx, hy, if_neg h.1, if_neg h.2]

theorem add_congr {a b x y : K} (ha : a = x) (hb : b = y) : a + b = x + y := by rw [ha, hb]

theorem sub_congr {a b x y : K} (ha : a = x) (hb : b = y) : a - b = x - y := by rw [ha, hb]

theorem mul_congr {a b x y : K} (ha : a = x) (hb : b = y) : a * b = x * y := by rw [ha, hb]

theorem neg_congr {a x : K} (h : a = x) : -a = -x := by rw [h]

theorem inv_congr {a x : K} (h : a = x) : a⁻¹ = x⁻¹ := by rw [h]

theorem pow_congr {a x : K} {n : Nat} (h : a = x) : a ^ n = x ^ n := by rw [h]

theorem ipow_numeral {a : K} {n : Int} (k : Nat) (h : n = k) : a ^ n = a ^ k := by
  rw [h, Field.zpow_natCast]

theorem ipow_split {a : K} {n m : Int} (k : Nat) (h : 0 ≤ m ∧ n = m + k) :
    a ^ n = a ^ m * a ^ k := by
  rw [ipow_numeral (m.toNat + k) (by omega), ipow_numeral (n := m) m.toNat (by omega),
    Semiring.pow_add]

theorem blend {x a b : K} (c : Prop) [Decidable c] (yes : c → x = a) (no : ¬c → x = b) :
    x = (if c then 1 else 0) * a + (1 - if c then 1 else 0) * b := by grind

theorem same_test {c d : Prop} [Decidable c] [Decidable d] (h : c ↔ d) :
    (if c then 1 else 0 : K) = if d then 1 else 0 := by grind

theorem transport {a b x y : K} (R : K → K → Prop) (ha : a = x) (hb : b = y) (h : R x y) :
    R a b := ha ▸ hb ▸ h

theorem sum_empty {n : Int} {f : Int → K} (h : n ≤ 0) : sum n f = 0 := by
  rw [sum, show n.toNat = 0 by omega, sumBelow]

theorem sum_next {n : Int} {f : Int → K} {x y : K} (m : Int) (h : 0 ≤ m ∧ n = m + 1)
    (hx : sum m f = x) (hy : f m = y) : sum n f = x + y := by
  rw [← hx, ← hy, sum, sum, show n.toNat = m.toNat + 1 by omega, sumBelow,
    show (m.toNat : Int) = m by omega]

theorem sum_induction {P : Int → Prop} (empty : ∀ n, n ≤ 0 → P n)
    (next : ∀ n, 0 ≤ n → P n → P (n + 1)) (n : Int) : P n :=
  if h : n ≤ 0 then empty n h
  else (by omega : n - 1 + 1 = n) ▸ next (n - 1) (by omega) (sum_induction empty next (n - 1))
termination_by n.toNat
decreasing_by omega

theorem sum_succ {n : Int} {f : Int → K} (h : 0 ≤ n) : sum (n + 1) f = sum n f + f n :=
  sum_next n ⟨h, rfl⟩ rfl rfl

theorem sum_congr {n : Int} {f g : Int → K} (h : ∀ k, 0 ≤ k ∧ k < n → f k = g k) :
    sum n f = sum n g := by
  induction n using sum_induction with
  | empty n hn => rw [sum_empty hn, sum_empty hn]
  | next n hn ih => rw [sum_succ hn, sum_succ hn, ih fun k _ => h k (by omega), h n (by omega)]

theorem sum_resize {n m : Int} {f : Int → K} (h : n = m) : sum n f = sum m f := by rw [h]

theorem sum_zero {n : Int} : sum n (fun _ => (0 : K)) = 0 := by
  induction n using sum_induction with
  | empty n hn => rw [sum_empty hn]
  | next n hn ih => rw [sum_succ hn, ih, Semiring.add_zero]

theorem sum_one {n : Int} (h : 0 ≤ n) : sum n (fun _ => (1 : K)) = count n := by
  induction n using sum_induction with
  | empty n hn => rw [sum_empty hn, show n = 0 by omega, count, Ring.intCast_zero]
  | next n hn ih => rw [sum_succ hn, ih hn, count, count, Ring.intCast_add, Ring.intCast_one]

theorem sum_add {n : Int} {f g : Int → K} {x y : K} (hx : sum n f = x) (hy : sum n g = y) :
    sum n (fun k => f k + g k) = x + y := by
  subst hx hy
  induction n using sum_induction with
  | empty n hn => simp only [sum_empty hn, Semiring.add_zero]
  | next n hn ih => simp only [sum_succ hn, ih]; grind

theorem sum_scale {n : Int} {f : Int → K} {c x : K} (h : sum n f = x) :
    sum n (fun k => c * f k) = c * x := by
  subst h
  induction n using sum_induction with
  | empty n hn => simp only [sum_empty hn, Semiring.mul_zero]
  | next n hn ih => simp only [sum_succ hn, ih, Semiring.left_distrib]

theorem sum_absorb {n : Int} {f g : Int → K} {c : K} (h : ∀ k, 0 ≤ k ∧ k < n → c * f k = g k) :
    c * sum n f = sum n g :=
  (sum_scale rfl).symm.trans (sum_congr h)

theorem sum_comm {n m : Int} {f : Int → Int → K} :
    (sum n fun j => sum m fun k => f j k) = sum m fun k => sum n fun j => f j k := by
  induction n using sum_induction with
  | empty n hn => simp only [sum_empty hn, sum_zero]
  | next n hn ih => simp only [sum_succ hn, ih]; exact (sum_add rfl rfl).symm

theorem sum_split {n : Int} {f : Int → K} {x y : K} (a b : Int) (h : 0 ≤ a ∧ 0 ≤ b ∧ n = a + b)
    (hx : sum a f = x) (hy : sum b (fun k => f (k + a)) = y) : sum n f = x + y := by
  obtain ⟨ha, hb, rfl⟩ := h
  subst hx hy
  induction b using sum_induction with
  | empty b hn => rw [sum_empty hn, show a + b = a by omega, Semiring.add_zero]
  | next b hn ih =>
    rw [← Int.add_assoc, sum_succ (by omega), sum_succ hn, ih hn, Int.add_comm b,
      Semiring.add_assoc]

theorem sum_pick {n : Int} {f g : Int → K} {x y z : K} (e : Int) (h : 0 ≤ e ∧ e < n)
    (others : ∀ k, 0 ≤ k ∧ k < n → k ≠ e → f k = g k)
    (hx : sum n g = x) (hy : f e = y) (hz : g e = z) : sum n f = x + (y - z) := by
  subst hx hy hz
  induction n using sum_induction with
  | empty n hn => omega
  | next n hn ih =>
    rw [sum_succ hn, sum_succ hn]
    by_cases last : n = e
    · rw [sum_congr fun k _ => others k (by omega) (by omega), last]; grind
    · rw [ih (by omega) fun k _ => others k (by omega), others n (by omega) last]; grind

theorem sum_square {n : Int} {f : Int → Int → K} :
    (sum n fun i => sum n fun j => f i j) =
      (sum n fun i => sum n fun j => (if j < i then f i j else 0) + if i = j then f i j else 0) +
      sum n fun j => sum n fun i => if i < j then f i j else 0 :=
  .trans (sum_congr fun i _ => .trans (sum_congr fun j _ => by grind) (sum_add rfl rfl))
    (sum_add rfl sum_comm)

theorem sum_geometric {n : Int} {c : K} {e : Int → Int} (h : 0 ≤ n ∧ 0 ≤ e 0)
    (next : ∀ k, e k = e 0 + k) : (c - 1) * sum n (fun k => c ^ e k) = c ^ e n - c ^ e 0 := by
  induction n using sum_induction with
  | empty n hn => rw [sum_empty hn, show n = 0 by omega]; grind
  | next n hn ih =>
    have := ipow_split (a := c) (n := e (n + 1)) (m := e n) 1 (by rw [next n, next (n + 1)]; omega)
    have := ih ⟨hn, h.2⟩
    rw [sum_succ hn]; clear next ih; grind

theorem sum_reverse {n : Int} {f : Int → K} : sum n f = sum n fun k => f (n - 1 - k) := by
  induction n using sum_induction with
  | empty n hn => rw [sum_empty hn, sum_empty hn]
  | next n hn ih =>
    have rest := sum_split (n := n + 1) (f := fun k => f (n + 1 - 1 - k)) 1 n (by omega)
      (sum_next 0 (by omega) (sum_empty (by omega)) rfl)
      (sum_congr (g := fun k => f (n - 1 - k)) fun k _ => congrArg f (by omega))
    rw [rest, sum_succ hn, ih, show n + 1 - 1 - 0 = n by omega]
    grind

theorem sum_tiles {n : Int} {f : Int → K} {x : K} (m w : Int) (h : 0 ≤ m ∧ 0 < w ∧ n = w * m)
    (hx : (sum m fun q => sum w fun r => f (w * q + r)) = x) : sum n f = x := by
  obtain ⟨hm, hw, rfl⟩ := h
  subst hx
  induction m using sum_induction with
  | empty m hn => rw [sum_empty hn, sum_empty (by simp [show m = 0 by omega])]
  | next m hn ih =>
    rw [sum_succ hn]
    exact sum_split (w * m) w ⟨Int.mul_nonneg (by omega) hn, by omega, by grind⟩ (ih hn)
      (sum_congr fun r _ => by rw [Int.add_comm])

theorem in_tiles {p : Prop} {n : Int} (k m w : Int) (hk : 0 ≤ k ∧ k < n)
    (h : 0 ≤ m ∧ 0 < w ∧ n = w * m)
    (each : ∀ q r, 0 ≤ q ∧ q < m → 0 ≤ r ∧ r < w → k = w * q + r → p) : p :=
  each (k / w) (k % w)
    ⟨Int.ediv_nonneg hk.1 (by omega), Int.ediv_lt_of_lt_mul h.2.1 (by grind)⟩
    ⟨Int.emod_nonneg _ (by omega), Int.emod_lt_of_pos _ h.2.1⟩ (Int.mul_ediv_add_emod k w).symm

theorem prod_empty {n : Int} {f : Int → K} (h : n ≤ 0) : prod n f = 1 := by
  rw [prod, show n.toNat = 0 by omega, prodBelow]

theorem prod_next {n : Int} {f : Int → K} {x y : K} (m : Int) (h : 0 ≤ m ∧ n = m + 1)
    (hx : prod m f = x) (hy : f m = y) : prod n f = x * y := by
  rw [← hx, ← hy, prod, prod, show n.toNat = m.toNat + 1 by omega, prodBelow,
    show (m.toNat : Int) = m by omega]

theorem prod_succ {n : Int} {f : Int → K} (h : 0 ≤ n) : prod (n + 1) f = prod n f * f n :=
  prod_next n ⟨h, rfl⟩ rfl rfl

theorem prod_congr {n : Int} {f g : Int → K} (h : ∀ k, 0 ≤ k ∧ k < n → f k = g k) :
    prod n f = prod n g := by
  induction n using sum_induction with
  | empty n hn => rw [prod_empty hn, prod_empty hn]
  | next n hn ih => rw [prod_succ hn, prod_succ hn, ih fun k _ => h k (by omega), h n (by omega)]

theorem prod_resize {n m : Int} {f : Int → K} (h : n = m) : prod n f = prod m f := by rw [h]

theorem prod_one {n : Int} : prod n (fun _ => (1 : K)) = 1 := by
  induction n using sum_induction with
  | empty n hn => rw [prod_empty hn]
  | next n hn ih => rw [prod_succ hn, ih, Semiring.mul_one]

theorem prod_constant {n : Int} {c : K} (h : 0 ≤ n) : prod n (fun _ => c) = c ^ n := by
  induction n using sum_induction with
  | empty n hn => rw [prod_empty hn, ipow_numeral 0 (by omega), Semiring.pow_zero]
  | next n hn ih =>
    rw [prod_succ hn, ih hn, ipow_split (n := n + 1) (m := n) 1 (by omega), Semiring.pow_one]

theorem prod_mul {n : Int} {f g : Int → K} {x y : K} (hx : prod n f = x) (hy : prod n g = y) :
    prod n (fun k => f k * g k) = x * y := by
  subst hx hy
  induction n using sum_induction with
  | empty n hn => simp only [prod_empty hn, Semiring.mul_one]
  | next n hn ih => simp only [prod_succ hn, ih]; grind

theorem prod_inv {n : Int} {f : Int → K} {x : K} (h : prod n f = x) :
    prod n (fun k => (f k)⁻¹) = x⁻¹ := by
  subst h
  induction n using sum_induction with
  | empty n hn => simp only [prod_empty hn, Field.inv_one]
  | next n hn ih => simp only [prod_succ hn, ih, Field.inv_mul]

theorem prod_exp {n : Int} {f : Int → K} {exp : K → K} (zero : exp 0 = 1)
    (add : ∀ a b, exp (a + b) = exp a * exp b) : prod n (fun k => exp (f k)) = exp (sum n f) := by
  induction n using sum_induction with
  | empty n hn => rw [prod_empty hn, sum_empty hn, zero]
  | next n hn ih => rw [prod_succ hn, sum_succ hn, ih, add]

theorem prod_split {n : Int} {f : Int → K} {x y : K} (a b : Int) (h : 0 ≤ a ∧ 0 ≤ b ∧ n = a + b)
    (hx : prod a f = x) (hy : prod b (fun k => f (k + a)) = y) : prod n f = x * y := by
  obtain ⟨ha, hb, rfl⟩ := h
  subst hx hy
  induction b using sum_induction with
  | empty b hn => rw [prod_empty hn, show a + b = a by omega, Semiring.mul_one]
  | next b hn ih =>
    rw [← Int.add_assoc, prod_succ (by omega), prod_succ hn, ih hn, Int.add_comm b,
      Semiring.mul_assoc]

theorem prod_tiles {n : Int} {f : Int → K} {x : K} (m w : Int) (h : 0 ≤ m ∧ 0 < w ∧ n = w * m)
    (hx : (prod m fun q => prod w fun r => f (w * q + r)) = x) : prod n f = x := by
  obtain ⟨hm, hw, rfl⟩ := h
  subst hx
  induction m using sum_induction with
  | empty m hn => rw [prod_empty hn, prod_empty (by simp [show m = 0 by omega])]
  | next m hn ih =>
    rw [prod_succ hn]
    exact prod_split (w * m) w ⟨Int.mul_nonneg (by omega) hn, by omega, by grind⟩ (ih hn)
      (prod_congr fun r _ => by rw [Int.add_comm])

theorem prod_reverse {n : Int} {f : Int → K} : prod n f = prod n fun k => f (n - 1 - k) := by
  induction n using sum_induction with
  | empty n hn => rw [prod_empty hn, prod_empty hn]
  | next n hn ih =>
    have rest := prod_split (n := n + 1) (f := fun k => f (n + 1 - 1 - k)) 1 n (by omega)
      (prod_next 0 (by omega) (prod_empty (by omega)) rfl)
      (prod_congr (g := fun k => f (n - 1 - k)) fun k _ => congrArg f (by omega))
    rw [rest, prod_succ hn, ih, show n + 1 - 1 - 0 = n by omega]
    grind

variable [LE K] [LT K] [LawfulOrderLT K] [IsLinearOrder K] [OrderedRing K]
variable [DecidableLE K] [DecidableLT K]

def argmaxBelow (f : Int → K) : Nat → Int
  | 0 => 0
  | n + 1 => let best := argmaxBelow f n; if f n > f best then n else best

/-- The first position below `n` at which `f` is greatest. -/
def argmax (n : Int) (f : Int → K) : K := count (argmaxBelow f n.toNat)

theorem argmaxBelow_spec (f : Int → K) (n : Nat) :
    0 ≤ argmaxBelow f n ∧ (argmaxBelow f n = 0 ∨ argmaxBelow f n < n) ∧
      ∀ k : Int, 0 ≤ k ∧ k < n → f k ≤ f (argmaxBelow f n) := by
  induction n with
  | zero => grind [argmaxBelow]
  | succ n ih =>
    refine ⟨by grind [argmaxBelow], by grind [argmaxBelow], fun k _ => ?_⟩
    by_cases k = n <;> grind [argmaxBelow]

theorem argmax_pick {n : Int} {f : Int → K} {x : K} (hx : x = argmax n f) (h : 0 < n) :
    pick n x = argmaxBelow f n.toNat :=
  pick_count _ hx (by have := argmaxBelow_spec f n.toNat; omega)

theorem argmax_whole {n : Int} {f : Int → K} {x : K} (hx : x = argmax n f) (h : 0 < n) :
    x = count (pick n x) := by rw [argmax_pick hx h, hx, argmax]

theorem argmax_bound {n : Int} {f : Int → K} {x : K} (hx : x = argmax n f) (k : Int)
    (h : 0 ≤ k ∧ k < n) : f (pick n x) ≥ f k := by
  rw [argmax_pick hx (by omega)]; exact (argmaxBelow_spec f _).2.2 k (by omega)

theorem iff_transport {a b p q : Prop} (ha : a = p) (hb : b = q) (h : p ↔ q) : a ↔ b := ha ▸ hb ▸ h

theorem argmax_congr {n : Int} {f g : Int → K} {x y : K} (hx : x = argmax n f) (hy : y = argmax n g)
    (h : ∀ j, 0 ≤ j ∧ j < n → ∀ k, 0 ≤ k ∧ k < n → (f j > f k ↔ g j > g k)) : x = y := by
  have (m : Nat) (hm : m ≤ n.toNat) : argmaxBelow f m = argmaxBelow g m := by
    induction m with
    | zero => rfl
    | succ m ih =>
      have := argmaxBelow_spec g m
      simp only [argmaxBelow, ih (by omega), h m (by omega) (argmaxBelow g m) (by omega)]
  rw [hx, hy, argmax, argmax, this _ (Nat.le_refl _)]

theorem weaken {a : K} (h : 0 < a) : 0 ≤ a := by grind

theorem add_positive {a b : K} (ha : 0 < a) (hb : 0 ≤ b) : 0 < a + b := by grind

theorem positive_add {a b : K} (ha : 0 ≤ a) (hb : 0 < b) : 0 < a + b := by grind

theorem add_nonnegative {a b : K} (ha : 0 ≤ a) (hb : 0 ≤ b) : 0 ≤ a + b := by grind

theorem pow_positive {a : K} {n : Nat} (h : 0 < a) : 0 < a ^ n := by
  induction n with
  | zero => rw [Semiring.pow_zero]; exact OrderedRing.zero_lt_one
  | succ n ih => rw [Semiring.pow_succ]; exact OrderedRing.mul_pos ih h

theorem pow_nonnegative {a : K} {n : Nat} (h : 0 ≤ a) : 0 ≤ a ^ n := by
  induction n with
  | zero => rw [Semiring.pow_zero]; exact OrderedRing.zero_le_one
  | succ n ih => rw [Semiring.pow_succ]; exact OrderedRing.mul_nonneg ih h

theorem even_nonnegative {a : K} {n : Nat} (h : n = n / 2 + n / 2) : 0 ≤ a ^ n := by
  rw [h, Semiring.pow_add, ← Semiring.pow_two]; exact OrderedRing.sq_nonneg

theorem count_positive {n : Int} (h : 0 < n) : 0 < (count n : K) :=
  OrderedRing.pos_intCast_of_pos n h

theorem sum_nonnegative {n : Int} {f : Int → K} (h : ∀ k, 0 ≤ k ∧ k < n → 0 ≤ f k) :
    0 ≤ sum n f := by
  induction n using sum_induction with
  | empty n hn => rw [sum_empty hn]; grind
  | next n hn ih =>
    rw [sum_succ hn]; exact add_nonnegative (ih fun k _ => h k (by omega)) (h n (by omega))

theorem sum_positive_at {n : Int} {f : Int → K} (e : Int) (he : 0 ≤ e ∧ e < n) (one : 0 < f e)
    (h : ∀ k, 0 ≤ k ∧ k < n → 0 ≤ f k) : 0 < sum n f := by
  rw [sum_split (e + 1) (n - e - 1) (by omega) (sum_next e (by omega) rfl rfl) rfl]
  exact add_positive (positive_add (sum_nonnegative fun k _ => h k (by omega)) one)
    (sum_nonnegative fun k _ => h _ (by omega))

theorem prod_positive {n : Int} {f : Int → K} (h : ∀ k, 0 ≤ k ∧ k < n → 0 < f k) :
    0 < prod n f := by
  induction n using sum_induction with
  | empty n hn => rw [prod_empty hn]; exact OrderedRing.zero_lt_one
  | next n hn ih =>
    rw [prod_succ hn]; exact OrderedRing.mul_pos (ih fun k _ => h k (by omega)) (h n (by omega))

theorem sum_positive {n : Int} {f : Int → K} (hn : 0 < n) (h : ∀ k, 0 ≤ k ∧ k < n → 0 < f k) :
    0 < sum n f := by
  rw [sum_next (n - 1) (by omega) rfl rfl]
  exact positive_add (sum_nonnegative fun k _ => weaken (h k (by omega))) (h _ (by omega))
