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

theorem upwards {P : Int → Prop} (n : Int)
    (step : ∀ t, 0 ≤ t ∧ t < n → (∀ u, 0 ≤ u ∧ u < t → P u) → P t) (t : Int)
    (h : 0 ≤ t ∧ t < n) : P t :=
  step t h fun u hu => upwards n step u (by omega)
termination_by t.toNat
decreasing_by omega

theorem downwards {P : Int → Prop} (n : Int)
    (step : ∀ t, 0 ≤ t ∧ t < n → (∀ u, t < u ∧ u < n → P u) → P t) (t : Int)
    (h : 0 ≤ t ∧ t < n) : P t :=
  step t h fun u hu => downwards n step u (by omega)
termination_by (n - t).toNat
decreasing_by omega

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

theorem sum_reverse {n : Int} {f : Int → K} : sum n f = sum n fun k => f (n - 1 - k) := by
  induction n using sum_induction with
  | empty n hn => rw [sum_empty hn, sum_empty hn]
  | next n hn ih =>
    have rest := sum_split (n := n + 1) (f := fun k => f (n + 1 - 1 - k)) 1 n (by omega)
      (sum_next 0 (by omega) (sum_empty (by omega)) rfl)
      (sum_congr (g := fun k => f (n - 1 - k)) fun k _ => congrArg f (by omega))
    rw [rest, sum_succ hn, ih, show n + 1 - 1 - 0 = n by omega]
    grind

variable [LE K] [LT K] [LawfulOrderLT K] [IsLinearOrder K] [OrderedRing K]
variable [DecidableLE K] [DecidableLT K]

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

theorem sum_positive {n : Int} {f : Int → K} (hn : 0 < n) (h : ∀ k, 0 ≤ k ∧ k < n → 0 < f k) :
    0 < sum n f := by
  rw [sum_next (n - 1) (by omega) rfl rfl]
  exact positive_add (sum_nonnegative fun k _ => weaken (h k (by omega))) (h _ (by omega))
